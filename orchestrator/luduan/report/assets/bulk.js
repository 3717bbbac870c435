// A triage or hunt: the counts, the table of files, what they share and what was not read.

const FIRST_GROUPS = 8;
const NAMED_FILES = 3;

// Results come depth first, so a member's container is on the stack.
function arrange(rows) {
  const stack = [];
  rows.forEach((row, number) => {
    while (stack.length && !(stack.at(-1).sha256 === row.parent && row.path.startsWith(`${stack.at(-1).path}!`))) {
      stack.pop();
    }
    const container = stack.at(-1);
    const name = container ? row.path.slice(container.path.length + 1) : row.path.split("/").at(-1) || row.path;
    Object.assign(row, { number, container, name, depth: stack.length, children: [] });
    container?.children.push(row);
    stack.push(row);
  });
}

function counts({ summary, rows }) {
  const { status, outcome } = summary;
  if (summary.order.command === "hunt") {
    return tiles([
      ["files", rows.length], ["found", outcome.found ?? 0, "found"],
      ["no match", outcome.no_match ?? 0], ["could not look everywhere", outcome.incomplete ?? 0, "partial"],
    ]);
  }
  const members = rows.filter((row) => row.parent).length;
  return tiles([
    ["files given", rows.length - members], ["members", members],
    ["match a rule", rows.filter((row) => row.rules.length).length, "found"],
    ["complete", status.COMPLETE], ["partial", status.PARTIAL, "partial"], ["failed", status.FAILED, "failed"],
  ]);
}

function someFiles(rows) {
  const links = rows.slice(0, NAMED_FILES).map((row, n) => [n > 0 && ", ", fileLink(row, row.name)]);
  return [links, rows.length > NAMED_FILES && ` and ${count(rows.length - NAMED_FILES)} more`];
}

// Copies of one file, and a container with its own member, share nothing worth telling.
function shared(run, facet, worded) {
  const origin = (row) => (row.container ? origin(row.container) : row.sha256);
  const differ = (rows, key) => rows.some((row) => key(row) !== key(rows[0]));
  const groups = [...run.by(facet)]
    .filter(([, rows]) => differ(rows, (row) => row.sha256)
      && (differ(rows, origin) || rows.filter((row) => !row.children.length).length > 1))
    .sort((a, b) => b[1].length - a[1].length);
  const label = FACETS[facet][0];
  return groups.length > 0 && section(`Files that share an ${label.toLowerCase()}`, table(groups, {
    [`${label}.half`]: ([value]) => worded(value),
    "Files.number": ([value, rows]) => h("button.count", { onclick: () => run.filter(facet, value) }, count(rows.length)),
    "Among them": ([, rows]) => someFiles(rows),
  }, FIRST_GROUPS));
}

function unreadCauses(run) {
  const own = run.rows.flatMap((row) => (row.unread ?? [])
    .filter(([requirement]) => row.outcome || requirement !== "contents" || !row.children.some((child) => child.unread))
    .map(([, cause]) => [cause, row]));
  const causes = [...Map.groupBy(own, ([cause]) => cause)]
    .map(([cause, entries]) => [cause, [...new Set(entries.map(([, row]) => row))]])
    .sort((a, b) => b[1].length - a[1].length);
  return causes.length > 0 && section("What was not read", table(causes, {
    "Cause.half": ([cause]) => cause,
    "Files.number": ([, rows]) => count(rows.length),
    "Among them": ([, rows]) => someFiles(rows),
  }, FIRST_GROUPS));
}

// Gives the function that renders the view which the address names.
function bulkViews(run) {
  arrange(run.rows);
  const groups = {};
  run.by = (facet) => (groups[facet] ??= rowsBy(run.rows, facet));
  const files = fileTable(run);
  let [scrolled, filtered] = [0, false];
  run.filter = async (facet, value) => {
    await files.only(facet, value);
    filtered = Boolean(location.hash);
    if (filtered) location.hash = "";
    else files.node.scrollIntoView();
  };
  const hunt = run.summary.order.command === "hunt";
  const overview = [
    h("h1", hunt ? "Hunt report" : "Triage report"), byline(run.summary), counts(run), gapMeter(run.gap),
    note(hunt
      ? "“No match” says that these searches read all of their scope and saw nothing. It says no more of the file."
      : "The order shows what needs a look, and is no verdict. COMPLETE means fully read, never harmless."),
    files.node,
    unreadCauses(run),
    shared(run, "imphash", code),
    shared(run, "indicator", (value) => [h("span.quiet", `${kindOf(value)} `), code(valueOf(value))]),
  ];
  return async (render) => {
    const row = run.rows[run.rows.length === 1 ? 0 : location.hash.match(/^#file\/(\d+)$/)?.[1]];
    if (files.node.isConnected) scrolled = scrollY;
    render(row ? await fileView(run, row) : overview);
    if (filtered && !row) files.node.scrollIntoView();
    else scrollTo(0, row ? 0 : scrolled);
    filtered = false;
  };
}
