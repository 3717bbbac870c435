// One file: its identity, what was not read, matches, indicators, members and facts.

const SHOWN_ELSEWHERE = new Set(["type", "size", "md5", "sha1", "imphash", "sections"]);
const ADDRESS_FACTS = /^(entry_point|image_base|checksum|offset|address|tls_callbacks)$/;
const HOST_FACTS = /^(client|server|host|address)$/;
const ACRONYMS = /\b(pe|elf|tls|pdb|sdk|dex|il|id|mvid|sha1|sha256|dns|http|url)\b/g;

const factName = (name) => capital(words(name).replace(ACRONYMS, (word) => word.toUpperCase()));
const isEmpty = (value) => value == null || (typeof value === "object" && !Object.keys(value).length);
const fileLink = (row, label = row.path) => h("a.path", { href: `#file/${row.number}` }, label);

function factValue(value, name) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "string") return defanged(value, HOST_FACTS.test(name) ? "host" : "text");
  if (value == null) return "";
  if (typeof value !== "object") return ADDRESS_FACTS.test(name) ? code(hex(value)) : String(value);
  if (!Array.isArray(value)) {
    return pairs(Object.entries(value).filter(([, inner]) => !isEmpty(inner))
      .map(([key, inner]) => [key, factValue(inner, key)]));
  }
  if (value[0]?.constructor !== Object) {
    return list(value, (item) => factValue(item, name), FIRST_ITEMS, "ul.inline");
  }
  return table(value, Object.fromEntries(Object.keys(value[0]).map((key) =>
    [factName(key), (item) => factValue(item[key], key)])));
}

function factsOf(facts) {
  const entries = Object.entries(facts).filter(([name, value]) => !SHOWN_ELSEWHERE.has(name) && !isEmpty(value));
  const long = ([, value]) => typeof value === "object" && JSON.stringify(value, (_, v) =>
    (typeof v === "bigint" ? 0 : v)).length > 200;
  const total = (value) => Object.values(value).flat().length;
  return entries.length > 0 && section("Facts",
    pairs(entries.filter((entry) => !long(entry)).map(([name, value]) => [factName(name), factValue(value, name)])),
    entries.filter(long).map(([name, value]) =>
      folded(`${factName(name)} (${count(total(value))})`, factValue(value, name))));
}

const attributes = (about) => h("span.quiet", Object.entries(about)
  .map(([name, value]) => `${words(name)}: ${factValue(value, name)?.textContent ?? factValue(value, name)}`)
  .join(" · "));

function coverageOf({ gap, status }) {
  if (!gap.reasons.length) return null;
  return h(`section.callout.${status.toLowerCase()}`, h("h2", "What was not read"),
    list(gap.reasons, (unmet) => [h("b", `${capital(unmet.requirement)}: `), unmet.reason]));
}

function indicatorsOf(indicators, run) {
  if (!indicators.length) return null;
  const others = ({ kind, value }) => {
    const files = run.by("indicator").get(`${kind} ${value}`)?.length ?? 0;
    return files > 1 && button(plural(files, "file"), () => run.filter("indicator", `${kind} ${value}`));
  };
  const shown = (some) => table(some, {
    "Kind.tight": (seen) => seen.kind,
    Value: (seen) => [code(defanged(seen.value, seen.kind)), !seen.exact && h("span.quiet", " (end uncertain)")],
    Where: (seen) => place(seen.where),
    ".tight": others,
  });
  const [notable, routine] = [false, true].map((flag) => indicators.filter((seen) => seen.boilerplate === flag));
  return section("Indicators",
    note("Values seen in the file. That one is here does not show that it is used, or harmful."),
    notable.length > 0 && shown(notable),
    routine.length > 0 && folded(`${count(routine.length)} routine, such as those of certificates`, shown(routine)));
}

function memberTree(row) {
  return list(row.children, (child) => [
    fileLink(child, child.name), " ", h("span.quiet", `${child.type ?? ""} ${child.size == null ? "" : bytes(child.size)} `),
    child.status !== "COMPLETE" && badge(child.status),
    child.children.length > 0 && memberTree(child),
  ], FIRST_ITEMS, "ul.tree");
}

function membersOf(line, row) {
  const members = line.members.toSorted((a, b) => Boolean(b.unread) - Boolean(a.unread));
  return members.length > 0 && section("Members",
    row.children.length > 0 && memberTree(row),
    h("details", { open: !row.children.length || Boolean(members[0].unread) },
      h("summary", `Table of ${plural(members.length, "member")}`),
      table(members, {
        Name: (member) => h("span.path", member.name),
        "Type.tight": (member) => member.type,
        "Size.number": (member) => member.size != null && count(member.size),
        "SHA-256": (member) => (member.unread ? h("b.unread", `Not read: ${member.unread}`) : code(member.sha256)),
      })));
}

function findingsOf(findings) {
  return findings.length > 0 && section("Other findings",
    [...Map.groupBy(findings, (finding) => finding.kind)].map(([kind, some]) =>
      folded(`${factName(kind)} (${count(some.length)})`, table(some, {
        "Value.half": (finding) => code(defanged(finding.value, kind)),
        "Where.place": (finding) => place(finding.where),
        Details: (finding) => attributes(finding.about),
      }))));
}

function triagedFile(line, row, run) {
  return [
    line.attention.reasons.length > 0 && section("Why look", list(line.attention.reasons)),
    line.yara.length > 0 && section("Rule matches", table(line.yara, {
      "Rule.tight": (match) => h("b", match.rule),
      "Where.place": (match) => place(match.where),
      Details: (match) => attributes(match.metadata),
    })),
    sectionsOf(line.facts),
    indicatorsOf(line.indicators, run),
    membersOf(line, row),
    factsOf(line.facts),
    findingsOf(line.findings),
  ];
}

function huntedFile(line) {
  if (!line.hits.length) {
    const read = line.outcome === "no_match" ? "all" : "what it could read";
    return section("Matches", h("p", `The search saw no match in ${read} of the scope “${line.scope}”.`));
  }
  return section("Matches", table(line.hits, {
    "Term or rule": (hit) => (hit.rule ? h("b", hit.rule) : code(defanged(hit.term, null))),
    Where: (hit) => [place(hit), hit.member && hit.sha256 && h("div.quiet", code(hit.sha256))],
    Details: (hit) => attributes(hit.metadata),
  }));
}

async function fileView(run, row) {
  const line = await run.result(row.number);
  const facts = line.facts ?? {};
  const alike = run.rows.filter((other) => row.imphash && other.imphash === row.imphash).length;
  return [
    run.rows.length > 1 && h("p.screen", h("a", { href: "#" }, "← All files")),
    h("h1.path", row.name), h("p.badges", line.outcome && badge(line.outcome), badge(line.status)),
    pairs([
      ["Path", row.name !== row.path && h("span.path", row.path)],
      ["Inside", row.container && fileLink(row.container)],
      ["Type", facts.type],
      ["Size", facts.size != null && plural(facts.size, "byte")],
      ["SHA-256", line.sha256 && [code(line.sha256), " ", host.sampleLink(line.sha256)]],
      ["SHA-1", facts.sha1 && code(facts.sha1)],
      ["MD5", facts.md5 && code(facts.md5)],
      ["Imphash", facts.imphash && [code(facts.imphash), " ",
        alike > 1 && button(plural(alike, "file"), () => run.filter("imphash", row.imphash))]],
      ["Checks", `${line.gap.confirmed} of ${line.gap.required} fully covered`],
    ]),
    coverageOf(line),
    line.outcome ? huntedFile(line) : triagedFile(line, row, run),
  ];
}
