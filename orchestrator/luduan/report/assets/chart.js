// The gap against actions. Each gain has a colour and, for paper, a letter.

const GAINS = {
  NEW_EVIDENCE: ["E", "new evidence"],
  NEW_FACT: ["F", "new fact"],
  SCOPE_REDUCTION: ["S", "scope reduced"],
  CONFLICT: ["C", "conflict"],
  ZERO: ["0", "zero gain"],
};
const CHART = { left: 84, top: 26, plot: 64, cell: 24, column: 40, fewestColumns: 6 };

const gainKey = (gain) => h("span.key", h(`i.${gain.toLowerCase()}`, GAINS[gain][0]), GAINS[gain][1]);

// The first and last action of each stretch of two or more ZEROs.
function zeroRuns(steps) {
  const letters = steps.map((step) => GAINS[step.information_gain][0]).join("");
  return [...letters.matchAll(/0{2,}/g)].map((found) => [found.index, found.index + found[0].length]);
}

function gapChart(steps, required) {
  const { left, top, plot, cell, fewestColumns } = CHART;
  const column = Math.max(22, Math.min(CHART.column, 900 / steps.length));
  const most = steps.reduce((highest, step) => Math.max(highest, step.unresolved), Math.max(1, required));
  const x = (n) => left + n * column;
  const y = (gap) => top + plot * (1 - gap / most);
  const [right, strip] = [x(Math.max(fewestColumns, steps.length + 0.5)), top + plot + 10];
  const [width, height] = [right + 4, strip + cell + 22];
  const label = (text, atX, atY, anchor = "middle", tone = "") =>
    h(`text.${tone}`, { x: atX, y: atY, "text-anchor": anchor }, text);
  const line = steps.map((step, n) => `H${x(n + 0.5)}V${y(step.unresolved)}`).join("");
  const told = `The gap over ${plural(steps.length, "action")}`;
  return h("figure", h("div.scroll",
    h("svg.chart", { viewBox: `0 0 ${width} ${height}`, width, role: "img", "aria-label": told },
      zeroRuns(steps).map(([from, to]) => h("g.idle",
        h("rect", { x: x(from), y: 2, width: (to - from) * column, height: strip + cell + 1, rx: 4 }),
        label(`${to - from} × ZERO`, (x(from) + x(to)) / 2, 17))),
      [...new Set([0, Math.round(most / 2), most])].map((gap) => [
        h("line", { x1: left, x2: right, y1: y(gap), y2: y(gap) }), label(gap, left - 8, y(gap) + 4, "end")]),
      label("Unresolved", 0, top + plot / 2 + (most > 1 ? -12 : 4), "start"),
      label("Gain", 0, strip + 16, "start"), label("Action", 0, height - 4, "start"),
      h("path", { d: `M${left} ${y(required)}${line}H${x(steps.length)}` }),
      steps.map((step, n) => h(`g.${step.information_gain.toLowerCase()}`,
        h("title", `${n + 1}. ${step.operation} (${step.scope}): ${GAINS[step.information_gain][1]}`),
        h("circle", { cx: x(n + 0.5), cy: y(step.unresolved), r: 4.5 }),
        h("rect", { x: x(n) + 2, y: strip, width: column - 4, height: cell, rx: 3 }),
        label(GAINS[step.information_gain][0], x(n + 0.5), strip + 16.5, "middle", "letter"),
        label(n + 1, x(n + 0.5), height - 4))))),
  h("figcaption", Object.keys(GAINS).map(gainKey)));
}
