// The front page: a new run, a hash to look up, and the runs so far.

const LISTED_RUNS = 25;
const REFRESH_MS = 1500;
const FLAGGED = { triage: "matched a rule", hunt: "found", ask: "answered" };

const runLink = (id, label) => h("a.path", { href: `${root}/runs/${id}` }, label);

function standingOf(run) {
  const counted = Object.entries(run.status).map(([status, number]) => `${count(number)} ${status.toLowerCase()}`);
  return [
    run.flagged > 0 && h("b", `${count(run.flagged)} ${FLAGGED[run.command]}`),
    run.state === "running" ? gapMeter(run.gap) : h("div.quiet", run.error ?? counted.join(", ")),
  ];
}

function runList() {
  const holder = h("div");
  let [offset, shown, timer] = [0, "", null];
  const turn = (label, step) => [button(label, () => { offset += step * LISTED_RUNS; refresh(); }), " "];

  async function refresh() {
    try {
      const runs = await api(`${root}/api/runs?limit=${LISTED_RUNS + 1}&offset=${offset}`);
      if (shown !== (shown = JSON.stringify(runs))) {
        fill(holder, !runs.length ? note("None yet.") : table(runs.slice(0, LISTED_RUNS), {
          "State.tight": (run) => badge(run.state),
          "Job.tight": (run) => run.command,
          "Files.half": (run) => runLink(run.id, namesOf(run)),
          Results: standingOf,
          "Submitted.tight": (run) => h("span.quiet", moment(run.submitted)),
        }), h("p", offset > 0 && turn("Newer", -1), runs.length > LISTED_RUNS && turn("Older", 1)));
      }
    } catch (error) {
      shown = "";
      fill(holder, warning(`The runs cannot be listed: ${error.message}`));
    }
    clearTimeout(timer);
    timer = setTimeout(refresh, REFRESH_MS);
  }

  refresh();
  return holder;
}

function hashLookUp() {
  const found = h("div", { role: "status" });
  const digest = h("input", {
    type: "search", "aria-label": "Hash", placeholder: "MD5, SHA-1 or SHA-256", required: true,
    pattern: "\\s*([0-9a-fA-F]{32}|[0-9a-fA-F]{40}|[0-9a-fA-F]{64})\\s*", title: "32, 40 or 64 hexadecimal digits",
  });

  async function onsubmit(event) {
    event.preventDefault();
    try {
      const sightings = await api(`${root}/api/hashes/${digest.value.trim()}`);
      fill(found, !sightings.length ? note("No run has reported this hash.") : table(sightings, {
        File: (seen) => runLink(seen.run, seen.path),
        "Run.tight": (seen) => seen.run,
      }));
    } catch (error) {
      fill(found, warning(error.message));
    }
  }

  return [h("form.controls", { onsubmit }, digest, h("button.large", "Look up")), found];
}

show(masthead(h("a", { href: `${root}/openapi.json` }, "OpenAPI")), h("main",
  h("h1", "New run"), submitForm(), section("Look up a hash", hashLookUp()), section("Runs", runList())));
