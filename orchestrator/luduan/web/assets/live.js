// A run's gap as it closes. When the run is over, the same address gives its report.

const standing = h("div", { role: "status" });
const canceller = button("Cancel the run", () => api(`${runAddress}/cancel`, { method: "POST" }));
const outage = warning("The server does not answer. The run goes on when it is back.");

function lastActions(recent) {
  const gains = recent.every((gain) => gain === "ZERO") ? "zero gain" : words(recent.join(", ")).toLowerCase();
  return recent.length > 0 && h("p", `Last ${plural(recent.length, "action")}: ${gains}`);
}

function showRun(run) {
  const over = !["queued", "running"].includes(run.state);
  fill(standing,
    h("h1", `${capital(run.command)} of ${plural(run.files, "file")}`),
    h("p.byline", `Run ${run.id} · `, h("span.path", namesOf(run))),
    h("p", badge(run.state)),
    run.error && warning(run.error),
    run.passwords_lost && warning("The server restarted, so this run goes on without its passwords."),
    gapMeter(run.gap), lastActions(run.gap.recent),
    h("p", `Results: ${count(Object.values(run.status).reduce((sum, number) => sum + number, 0))}`));
  canceller.hidden = over;
  outage.hidden = true;
  if (over) events.close();
  if (run.has_report && !run.error) location.reload();
}

const events = new EventSource(`${runAddress}/events`);
events.onmessage = (event) => showRun(JSON.parse(event.data));
events.onerror = () => { outage.hidden = false; };
outage.hidden = true;
show(masthead(homeLink(), deleter()), h("main", standing, outage, canceller));
