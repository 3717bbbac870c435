// Text from samples reaches the page only as text nodes, through `inert`.

const NETWORK_KINDS = new Set(["url", "domain", "host", "ip", "email"]);
const PLAIN_KINDS = new Set(["text", "path", "file", "package", "version", "version_name"]);
const HIDDEN = /(?! )[\p{Cc}\p{Cf}\p{Cs}\p{Co}\p{Z}\u115f\u1160\u3164\uffa0]/gu;
const URL_START = /(https?|ftps?|wss?):\/\/([^\s/?#]*)/gi;
const HOST = /^(?:[\w+.-]+@)?(?:(?:[\w-]+\.)+(?:[a-z]{2,}|[A-Z]{2,})|\d+(?:\.\d+){3})(?::\d+)?(?:\/\S*)?$/;
const FILE_OR_CLASS = /^(?:com|org|android|java)\.|\.(?:exe|dll|sys|so|dex|apk|bin|dat|txt|log|ini|json|xml|pdb)$/i;
const ESCAPES = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

function spelled(character) {
  const code = character.codePointAt(0);
  const [mark, digits] = code < 0x100 ? ["x", 2] : code < 0x10000 ? ["u", 4] : ["U", 8];
  return ESCAPES[character] ?? `\\${mark}${code.toString(16).padStart(digits, "0")}`;
}

const bracketed = (host) => host.replace(/(?<!\[)\./g, "[.]");

// URLs are defanged in any text. So is a value of a network kind, or one that looks like an address.
function defanged(text, kind = "text") {
  text = text.replace(URL_START, (_, scheme, host) =>
    `${scheme.replaceAll("t", "x").replaceAll("T", "X")}://${bracketed(host)}`);
  const address = NETWORK_KINDS.has(kind) || (!PLAIN_KINDS.has(kind) && HOST.test(text) && !FILE_OR_CLASS.test(text));
  return address ? text.replace(/^[^/]*/, bracketed) : text;
}

const refanged = (text) =>
  text.replace(/\[([.:@])\]/g, "$1").replace(/\bhxxp/gi, "http").replace(/\bfxp/gi, "ftp");

const inert = (value) => defanged(String(value).replace(HIDDEN, spelled));

const count = (number) => number.toLocaleString("en-US");
const plural = (number, noun, nouns = `${noun}s`) => `${count(number)} ${number === 1 ? noun : nouns}`;
const hex = (number) => `0x${number.toString(16)}`;
const moment = (date) => `${new Date(date).toISOString().slice(0, 19).replace("T", " ")} UTC`;
const words = (name) => name.replaceAll("_", " ");
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

function bytes(size) {
  if (size < 1024) return `${size} B`;
  const power = Math.min(4, Math.floor(Math.log2(size) / 10));
  return `${(size / 1024 ** power).toFixed(1)} ${"KMGT"[power - 1]}iB`;
}

function place(where) {
  return [
    where.member && `member ${where.member}`,
    where.symbol && `in ${where.symbol}`,
    where.section && `section ${where.section}`,
    where.packet != null && `packet ${where.packet}`,
    where.address != null && `address ${hex(where.address)}`,
    where.offset != null && `offset ${hex(where.offset)}`,
    where.length != null && plural(where.length, "byte"),
    where.encoding,
  ].filter(Boolean).join(", ");
}
