// Questions: each answer, its evidence, what stands against it, and how the search went.

const BASES = {
  stated: "A structure in the file states it",
  used: "The program uses it",
  match: "A search matched it",
  seen: "It was seen in the file",
  unknown: "A value is used here that the file alone does not fix",
};
const STOPS = {
  met: "every requirement was met",
  exhausted: "no method was left to try",
  budget: "its budget of actions ran out",
  hard: "it reached the hard cap on actions",
  stalled: "it made no progress",
  timeout: "its time ran out",
  cancelled: "it was cancelled",
};

const baseName = (path) => path.replace(/^[^!]*\//, "");
const kindFor = (line, value) => line.cited.find((e) => e.value === value)?.kind ?? null;
const shownValue = (line, value) => code(defanged(value, kindFor(line, value)));

function hexDump({ offset, content }) {
  const octets = content.match(/../g) ?? [];
  const rows = Array.from({ length: Math.ceil(octets.length / 16) }, (_, n) => octets.slice(16 * n, 16 * n + 16));
  const glyph = (octet) => (octet > "1f" && octet < "7f" ? String.fromCharCode(parseInt(octet, 16)) : "·");
  return h("div.listing.dump", rows.map((row, n) => h("div",
    h("span.offset", (offset + 16 * n).toString(16).padStart(8, "0")),
    `  ${row.join(" ").padEnd(47)}  `, row.map((octet) => h("span", glyph(octet))))));
}

function evidenceCard(line, evidence) {
  const { id, value, kind, sample, chain, params } = evidence;
  const path = line.paths[sample] ?? sample;
  const safe = (text) => (value ? text.replaceAll(value, () => defanged(value, kind)) : text);
  const excerpt = line.excerpts[id];
  return h("details.evidence",
    h("summary", h("b", `Evidence ${id}`), " ", code(defanged(value, kind)), h("span.quiet", ` in ${baseName(path)}`)),
    pairs([
      ["Basis", `${BASES[evidence.basis]} (${words(kind)}).`],
      ["File", h("span.path", path)],
      ["SHA-256", [code(sample), " ", host.sampleLink(sample)]],
      ["Where", place(evidence.where)],
      ["Details", !isEmpty(evidence.about) && attributes(evidence.about)],
      ["Derivation", chain.length > 0 && h("ol.listing", chain.map((step) => h("li", safe(step))))],
      ["Bytes there", excerpt?.content && hexDump(excerpt)],
      ["Method", [code(evidence.tool), !isEmpty(params) && [" ", code(JSON.stringify(params))], `, action ${evidence.action}`]],
    ]));
}

function actionTable(line, steps) {
  return table(steps, {
    "No.number": (_, n) => n + 1,
    Method: (step) => [h("b", step.operation), step.query && h("div.quiet", defanged(step.query, null))],
    Scope: (step) => [step.scope, h("div.quiet.path", baseName(line.paths[step.sample] ?? step.sample.slice(0, 12)))],
    Result: (step) => [words(step.result),
      h("div.quiet", [step.execution, `${words(step.coverage)} coverage`, ...step.causes].join(" · ")),
      step.remembered_from && h("div.quiet", `remembered from run ${step.remembered_from}`)],
    "Gain.tight": (step) => [gainKey(step.information_gain), step.zero_reason && h("div.quiet", step.zero_reason)],
  }, MORE_ITEMS);
}

function questionView(line, number, steps) {
  const part = (title, items, ...children) => items.length > 0 && [h("h3", title), children];
  const cards = (ids) => line.cited.filter((e) => ids.includes(e.id)).map((e) => evidenceCard(line, e));
  const argued = [...line.evidence, ...line.conflicts.flatMap((conflict) => conflict.evidence)];
  const onTheWay = line.cited.map((e) => e.id).filter((id) => !argued.includes(id));
  return h("section.question", { id: `question-${number}` },
    h("p.eyebrow", `Question ${number}`), h("h2", line.question),
    note(`Understood as: ${line.understood_as}`),
    h(`div.callout.answer.${line.status.toLowerCase()}`, badge(line.status),
      line.answers.length
        ? list(line.answers, (answer) => [shownValue(line, answer), " ", copier(answer)], FIRST_ITEMS, "ul.values")
        : h("p", h("b", "No answer is established.")),
      line.gap.reasons.map((unmet) => h("p", unmet.reason))),
    part("Evidence", line.evidence, cards(line.evidence)),
    part("Conflicts", line.conflicts, line.conflicts.map((conflict) =>
      [warning(conflict.description), cards(conflict.evidence)])),
    part("Facts on the way", onTheWay, cards(onTheWay)),
    part("Leads", line.leads, note("Seen, but not established. A lead is no answer."), table(line.leads, {
      Value: (lead) => code(defanged(lead.value, null)),
      "Why it is only a lead": (lead) => lead.why,
      Where: (lead) => [h("div.path", baseName(line.paths[lead.sample] ?? lead.sample)), h("div.quiet", place(lead.where))],
    }, FIRST_GROUPS)),
    part("What was not read", line.caveats, list(line.caveats)),
    part("Places ruled out", line.ruled_out,
      note("Each says what one method did not find in one place, not that the file lacks it."), list(line.ruled_out)),
    part("What to try next", line.next_steps, list(line.next_steps)),
    h("h3", "The search"),
    note(`It stopped after ${plural(steps.length, "action")}, because ${STOPS[line.stop_reason]}. `,
      `Required evidence: ${line.gap.required}. Confirmed: ${line.gap.confirmed}. Unresolved: ${line.gap.unresolved}.`),
    steps.length > 0 && [gapChart(steps, line.gap.required), folded("Every action", actionTable(line, steps))]);
}

async function questionViews(run) {
  const lines = await run.results();
  const steps = Map.groupBy(run.steps, (step) => step.case);
  const inputs = await run.inputs();
  const members = new Map(lines.flatMap((line) => Object.entries(line.paths)));
  for (const [sha256] of inputs) members.delete(sha256);
  const exhibits = [...inputs, ...members];
  const view = [
    h("h1", "Examination report"), byline(run.summary),
    lines.length > 1 && section("Answers", table(lines, {
      "Status.tight": (line) => badge(line.status),
      "Question.half": (line, n) => h("a", { href: `#question-${n + 1}` }, `${n + 1}. ${line.question}`),
      Answer: (line) => [line.answers.slice(0, SHOWN_REASONS).map((answer) => h("div", shownValue(line, answer))),
        line.answers.length > SHOWN_REASONS && h("div.quiet", `and ${count(line.answers.length - SHOWN_REASONS)} more`),
        !line.answers.length && h("span.quiet", "none established")],
    }, MORE_ITEMS)),
    lines.map((line, n) => questionView(line, n + 1, steps.get(line.case) ?? [])),
    exhibits.length > 0 && section("Exhibits", table(exhibits, {
      File: ([, path]) => h("span.path", path),
      "SHA-256": ([sha256]) => [code(sha256), " ", host.sampleLink(sha256)],
    })),
  ];
  let shown = false;
  return (render) => {
    if (!shown) render(view);
    shown = true;
  };
}
