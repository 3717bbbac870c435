// Opens the report. The server's pages add to `host`.

const host = { links: () => null, sampleLink: () => null };

async function openReport() {
  const main = h("main", note("Opening the report…"));
  show(masthead(host.links(), button("Print", () => print())), main);
  const explain = (error) => fill(main, warning(`The report cannot be shown: ${error.message}.`));
  try {
    const run = await openRun();
    const bulk = ["triage", "hunt"].includes(run.summary.order.command);
    const route = bulk ? bulkViews(run) : await questionViews(run);
    const record = runRecord(run);
    const render = (view) => fill(main, notices(run.summary), view, record);
    addEventListener("hashchange", () => Promise.resolve(route(render)).catch(explain));
    await route(render);
  } catch (error) {
    explain(error);
  }
}

queueMicrotask(openReport);
