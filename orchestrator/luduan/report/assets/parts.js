// The pieces that every page is made of.

const SVG_TAGS = new Set(["svg", "g", "rect", "path", "line", "circle", "text", "title"]);
const FIRST_ITEMS = 25;
const MORE_ITEMS = 500;
const PRINTED_ITEMS = 2000;

// `h("a.quiet", {href}, ...children)`. A child that is not a node becomes inert text.
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
      else if (name === "style") Object.assign(node.style, value);
      else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
    }
  }
  return fill(node, children);
}

function fill(node, ...children) {
  const content = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false) content.append(child instanceof Node ? child : inert(child));
  }
  node.replaceChildren(content);
  return node;
}

const show = (...children) => fill(document.getElementById("page"), children);
const code = (text) => h("code", text);
const badge = (name) => h(`span.badge.${name.toLowerCase()}`, words(name));
const note = (...children) => h("p.note", children);
const warning = (...children) => h("p.warning", children);
const section = (title, ...children) => h("section", h("h2", title), children);
const button = (label, onclick, options) => h("button", { type: "button", onclick, ...options }, label);
const folded = (title, ...children) => h("details", h("summary", title), children);

const masthead = (...children) =>
  h("header", h("span.brand", "Luduan"), h("span.tagline", "forensic triage"), h("nav", children));

function copier(text) {
  const control = button("Copy", async () => {
    await navigator.clipboard.writeText(text);
    fill(control, "Copied");
  }, { title: "Copy the exact value" });
  return navigator.clipboard && control;
}

function pairs(entries) {
  const known = entries.filter(([, value]) => value != null && value !== false && value !== "");
  return h("dl", known.map(([name, value]) => [h("dt", name), h("dd", value)]));
}

const tiles = (entries) => h("div.tiles", entries.map(([label, number, tone = ""]) =>
  h(`div.tile.${number ? tone : ""}`, h("b", count(number)), h("span", label))));

function gapMeter({ required, unresolved }) {
  const confirmed = required - unresolved;
  const width = `${required ? (100 * confirmed) / required : 0}%`;
  return h("div.gap",
    h("div.meter", h("i", { style: { width } })),
    h("p", [["Required evidence", required], ["Confirmed", confirmed], ["Unresolved", unresolved]]
      .map(([label, number]) => h("span", `${label}: `, h("b", count(number))))));
}

// Fills `holder` with the first items. More come on request, and on paper.
function gradually(holder, items, render, first = FIRST_ITEMS) {
  const rest = h("p.rest");
  let shown = 0;
  const showTo = (end) => {
    holder.append(...items.slice(shown, end).map((item, n) => render(item, shown + n)));
    shown = Math.max(shown, Math.min(end, items.length));
    rest.hidden = shown === items.length;
    fill(rest, `Showing ${count(shown)} of ${count(items.length)}. `,
      button("Show more", () => showTo(shown + MORE_ITEMS)));
  };
  rest.addEventListener("unfold", () => showTo(PRINTED_ITEMS));
  showTo(first);
  return rest;
}

function list(items, render = (item) => item, first = FIRST_ITEMS, selector = "ul") {
  const holder = h(selector);
  return [holder, gradually(holder, items, (item) => h("li", render(item)), first)];
}

// `columns` maps a heading, with any classes after a dot, to the function that gives its cell.
function table(items, columns, first = FIRST_ITEMS) {
  const specs = Object.entries(columns).map(([key, cell]) => [...key.split(/(?=\.)(.*)/), "", ""]
    .slice(0, 2).concat(cell));
  const body = h("tbody");
  const rest = gradually(body, items, (item, n) => h("tr", specs.map(([label, classes, cell]) =>
    h(`td${classes}`, { "data-label": inert(label) }, cell(item, n)))), first);
  const head = h("thead", h("tr", specs.map(([label, classes]) => h(`th${classes}`, label))));
  return [h("div.scroll", h("table", head, body)), rest];
}

addEventListener("beforeprint", () => {
  for (const rest of document.querySelectorAll(".rest")) rest.dispatchEvent(new Event("unfold"));
  for (const details of document.querySelectorAll("details:not([open], .screen)")) {
    details.open = true;
    addEventListener("afterprint", () => { details.open = false; }, { once: true });
  }
});
