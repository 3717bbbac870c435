// A program's sections: each as wide as its share of the file, and as tall as its entropy.

const RANDOM = 7.2;
const DRAWN_SECTIONS = 200;

function sectionTone(piece) {
  if (piece.overlay) return "overlay";
  return piece.flags?.includes("x") ? "executable" : piece.flags?.includes("w") ? "writable" : "readable";
}

function sectionPicture(pieces, size) {
  const share = (length) => `${(100 * length) / size}%`;
  const drawn = pieces.filter((piece) => piece.size > 0 && piece.offset < size);
  const bars = drawn.slice(0, DRAWN_SECTIONS).map((piece) => {
    const [offset, length] = [Number(piece.offset), Number(piece.size)];
    const within = Math.min(length, size - offset);
    const style = { left: share(offset), width: share(within), height: `${piece.entropy * 12.5}%` };
    const title = inert(`${piece.name}: ${bytes(length)}, entropy ${piece.entropy}`);
    return h(`div.bar.${sectionTone(piece)}`, { style, title }, within / size > 0.05 && h("span", piece.name));
  });
  const level = (entropy, tone = "") =>
    h(`div.level.${tone}`, { style: { bottom: `${entropy * 12.5}%` } }, h("span", entropy));
  return h("figure",
    h("div.layout", { role: "img", "aria-label": "Sections by offset and entropy" },
      [0, 2, 4, 6, 8].map((entropy) => level(entropy)), bars, level(RANDOM, "random")),
    h("div.axis", h("span", "0x0"), h("span", "offset in the file"), h("span", hex(size))),
    h("figcaption",
      ["executable", "writable", "readable", "overlay"].map((tone) =>
        h("span.key", h(`i.${tone}`), tone === "readable" ? "read-only" : tone)),
      h("span", `Height is entropy in bits a byte. Above ${RANDOM}, data looks compressed or encrypted.`)));
}

function sectionsOf({ sections, overlay, size }) {
  if (!sections?.length) return null;
  const pieces = [...sections, ...(overlay ? [{ ...overlay, name: "(overlay)", overlay: true }] : [])];
  return section("Sections and entropy", sectionPicture(pieces, size),
    folded(`Table of ${plural(sections.length, "section")}`, table(pieces, {
      Name: (piece) => code(piece.name),
      "Offset.number": (piece) => code(hex(piece.offset)),
      "Size.number": (piece) => count(piece.size),
      "Address.number": (piece) => piece.address != null && code(hex(piece.address)),
      Access: (piece) => code(piece.flags ?? ""),
      "Entropy.number": (piece) => piece.entropy.toFixed(2),
    })));
}
