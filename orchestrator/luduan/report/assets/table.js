// The table of a bulk run's files, with its search, filters and order.

const PAGE_ROWS = 25;
const LISTED_CHOICES = 300;
const SHOWN_REASONS = 3;
const NOTABLE = 40; // the score of a rule of medium severity

const kindOf = (indicator) => indicator.slice(0, indicator.indexOf(" "));
const valueOf = (indicator) => defanged(indicator.slice(indicator.indexOf(" ") + 1), kindOf(indicator));
const byText = (name) => (a, b) => ((a[name] ?? "") < (b[name] ?? "") ? -1 : Number(a[name] !== b[name]));
const STATUS_RANK = { FAILED: 2, PARTIAL: 1, COMPLETE: 0 };

// name: its label, the values that a row has, and how one reads
const FACETS = {
  outcome: ["Outcome", (row) => [row.outcome], words],
  status: ["Status", (row) => [row.status]],
  type: ["Type", (row) => [row.type]],
  rule: ["Rule", (row) => row.rules],
  term: ["Term", (row) => row.terms ?? [], (term) => defanged(term, null)],
  kind: ["Indicator kind", (row) => (row.indicators ?? []).map(kindOf)],
  indicator: ["Indicator", (row) => row.indicators ?? [], valueOf],
  imphash: ["Imphash", (row) => [row.imphash]],
};

const ORDERS = {
  "Needs a look first": (a, b) => b.score - a.score || STATUS_RANK[b.status] - STATUS_RANK[a.status],
  "Tree of members": () => 0,
  Path: byText("path"),
  Status: (a, b) => STATUS_RANK[b.status] - STATUS_RANK[a.status],
  Type: byText("type"),
  "Largest first": (a, b) => (b.size ?? -1) - (a.size ?? -1),
};

function rowsBy(rows, facet) {
  const groups = new Map();
  for (const row of rows) {
    for (const value of FACETS[facet][1](row)) {
      if (!value) continue;
      const group = groups.get(value);
      if (!group) groups.set(value, [row]);
      else if (group.at(-1) !== row) group.push(row);
    }
  }
  return groups;
}

const searchable = (row) => (row.text ??= [
  row.path, inert(row.path), row.sha256, row.md5, row.sha1, row.imphash, row.type,
  row.rules, row.terms, row.indicators, row.reasons, row.unread,
].flat(2).join("\n").toLowerCase());

function whyLook(row) {
  const unread = row.unread?.[0][1];
  const reasons = row.outcome
    ? [...row.terms.map((term) => code(defanged(term, null))), ...row.rules.map((rule) => `rule ${rule}`)]
    : [...row.reasons];
  const strongest = reasons.slice(0, SHOWN_REASONS);
  const told = strongest.some((reason) => reason.endsWith?.(unread));
  return h(row.score >= NOTABLE && !row.outcome ? "div.notable" : "div",
    strongest.map((reason) => h("div", reason)),
    reasons.length > SHOWN_REASONS && h("div.quiet", `and ${count(reasons.length - SHOWN_REASONS)} more`),
    unread && !told && h("div", `not fully read: ${unread}`));
}

function fileCell(row, asTree) {
  const folder = row.path.slice(0, -row.name.length - 1);
  return h("div", { style: { marginLeft: `${asTree ? 1.25 * Math.min(row.depth, 8) : 0}em` } },
    asTree && row.depth > 0 && h("span.quiet", "└ "), fileLink(row, row.name),
    folder && !(asTree && row.depth) && h("div.quiet.path", `in ${folder}`),
    row.sha256 && h("div.paper", code(row.sha256)));
}

function fileTable(run) {
  const hunt = run.summary.order.command === "hunt";
  const chosen = new Map();
  const results = h("div");
  const search = h("input", {
    type: "search", "aria-label": "Search", placeholder: "Search paths, hashes, rules and indicators", oninput: update,
  });
  const deep = h("input", { type: "checkbox", onchange: update });
  const order = h("select", { "aria-label": "Order", onchange: update }, Object.keys(ORDERS)
    .filter((name) => !hunt || !/Tree|Type|Largest/.test(name)).map((name) => h("option", name)));
  const selects = new Map(Object.keys(FACETS).map((facet) => [facet, chooser(facet)]));
  let turn = 0;

  function chooser(facet) {
    const [label, , worded = (value) => value] = FACETS[facet];
    const groups = run.by(facet);
    const values = [...groups].sort((a, b) => b[1].length - a[1].length).slice(0, LISTED_CHOICES).map(([v]) => v);
    const option = (value) => h("option", `${worded(value).slice(0, 80)} (${count(groups.get(value).length)})`);
    const select = h("select", { "aria-label": label, hidden: !values.length },
      h("option", `${label}: any`), values.map(option));
    select.choose = (value) => {
      if (value != null && !values.includes(value)) select.append(option(values[values.push(value) - 1]));
      select.selectedIndex = values.indexOf(value) + 1;
      select.classList.toggle("active", value != null);
      if (value == null) chosen.delete(facet);
      else chosen.set(facet, value);
    };
    select.addEventListener("change", () => {
      select.choose(values[select.selectedIndex - 1]);
      update();
    });
    return select;
  }

  function only(facet, value) {
    search.value = "";
    for (const [name, select] of selects) select.choose(name === facet ? value : null);
    return update();
  }

  async function update() {
    const mine = ++turn;
    const typed = search.value.trim().toLowerCase();
    const plain = refanged(typed);
    const within = typed && deep.checked ? await run.holding(plain, () => mine === turn) : new Set();
    if (mine !== turn) return;
    const filters = [...chosen].map(([facet, value]) => new Set(run.by(facet).get(value)));
    const rows = run.rows.filter((row) => filters.every((passing) => passing.has(row))
      && (!typed || within.has(row.number) || [plain, typed].some((text) => searchable(row).includes(text))));
    const narrowed = [typed && `“${typed}”`, ...[...chosen.keys()].map((facet) =>
      `${FACETS[facet][0].toLowerCase()} ${selects.get(facet).selectedOptions[0].text.replace(/ \([\d,]+\)$/, "")}`)].filter(Boolean);
    fill(results,
      h("p.note", { role: "status" }, narrowed.length
        ? [`${count(rows.length)} of ${plural(run.rows.length, "file")}, for ${narrowed.join(", ")}. `, button("Clear", () => only())]
        : `${plural(rows.length, "file")}.`,
      typed && !deep.checked && " Facts and the names of plain members were not searched."),
      rows.length > 0 && table(rows.sort(ORDERS[order.value]), columns(order.value === "Tree of members"), PAGE_ROWS));
  }

  const columns = (asTree) => ({
    [hunt ? "Outcome.tight" : "Status.tight"]: (row) => badge(row.outcome ?? row.status),
    "File.file": (row) => fileCell(row, asTree),
    ...(hunt ? {} : { "Type.tight": (row) => row.type, "Size.number": (row) => row.size != null && bytes(row.size) }),
    [hunt ? "What" : "Why look"]: whyLook,
  });

  update();
  const node = h("section.files", h("h2", "Files"),
    h("div.controls.screen", search, h("label", deep, " and every detail"), order),
    h("div.controls.facets.screen", [...selects.values()]), results);
  return { node, only };
}
