// The record of a run: what someone else needs in order to repeat it.

// Those that only concern workers and monitoring cannot change a result.
const UNRECORDED = new Set(["only", "cache_size", "metrics_port", "metrics_host", "log"]);

const byline = (summary) => h("p.byline", `Run ${summary.run} · ${moment(summary.started)}`);

function notices({ state, sandbox, warnings }) {
  return [
    state !== "finished" && warning(h("b", "This run did not finish. "), "What it had not reached is missing from this report."),
    !sandbox.length && warning("Tools ran without a sandbox."),
    warnings.map((text) => warning(text)),
  ];
}

function runRecord({ summary, steps }) {
  const { order, actions, started, seconds } = summary;
  const tally = (counted) => Object.entries(counted).filter(([, number]) => number)
    .map(([name, number]) => `${count(number)} ${words(name).toLowerCase()}`).join(", ");
  const named = (values) => h("ul.inline", Object.entries(values)
    .filter(([name, value]) => !isEmpty(value) && !UNRECORDED.has(name))
    .map(([name, value]) => h("li", h("span.quiet", `${name} `), String(value))));
  const searches = new Set(steps.filter((step) => step.query).map((step) =>
    `${step.operation} in scope ${step.scope}: ${step.query.split(", ").map((term) => defanged(term, null)).join(", ")}`));
  const { planned, seconds: _, seconds_saved: __, ...sources } = actions;
  return h("section.record", h("h2", "Record of the run"), pairs([
    ["Run", `${summary.run}, ${summary.state}`],
    ["Command", code(`luduan ${order.command}`)],
    ["Inputs", list(order.inputs, (path) => h("span.path", path), 5, "ul.plain")],
    ["Searches", ["triage", "hunt"].includes(order.command) && searches.size > 0 && list([...searches], undefined, 5, "ul.plain")],
    ["Digest of what was asked", order.asked && code(order.asked)],
    ["Started", moment(started)],
    ["Ended", `${moment(Date.parse(started) + 1000 * seconds)}, after ${seconds.toFixed(1)} s`],
    ["Sandbox", summary.sandbox.join(", ") || "none"],
    ["Actions", planned ? `${count(planned)} planned: ${tally(sources)}` : "none"],
    ["Execution", tally(summary.execution)],
    ["Gain", tally(summary.gain)],
    ["Events and guards", tally(summary.events)],
    ["Settings", named(summary.settings)],
    ["Versions", named(summary.versions)],
  ]), note("No sample was run natively. ", code("luduan verify"), " derives every piece of evidence again from the original files. ",
    "Addresses are defanged: read hxxp as http, and [.] as a dot. Hidden characters are spelled out, as in \\u202e."));
}
