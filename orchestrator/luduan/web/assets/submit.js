// The form that starts a run.

const COMMANDS = {
  triage: "Examine every file: identity, structure, members, indicators and rules.",
  hunt: "For each file: found, no match, or could not look everywhere.",
  ask: "Answer questions about these files from evidence.",
};

// A dropped folder gives its files, under their paths within it.
async function filesUnder(entry) {
  const promised = (call) => new Promise(call);
  if (entry.isFile) return [[entry.fullPath.slice(1), await promised((ok, bad) => entry.file(ok, bad))]];
  const [reader, found] = [entry.createReader(), []];
  for (let batch; (batch = await promised((ok, bad) => reader.readEntries(ok, bad))).length;) {
    for (const child of batch) found.push(await filesUnder(child));
  }
  return found.flat();
}

function upload(data, onProgress) {
  return new Promise((resolve, reject) => {
    const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    request.upload.onprogress = ({ loaded, total }) => onProgress(loaded, total);
    request.onload = () => (request.status === 202 ? resolve(request.response) : reject(new Error(request.response?.detail)));
    request.onerror = () => reject(new Error("The upload broke off. The server may be down, or the files over its limit."));
    request.open("POST", `${root}/api/runs`);
    request.send(data);
  });
}

function submitForm() {
  let [chosen, command] = [[], "triage"];
  const [listing, message, meaning] = [h("div"), h("div", { role: "status" }), note()];
  const named = (files) => [...files].map((file) => [file.name, file]);
  const picker = h("input", { type: "file", multiple: true, "aria-label": "Files", onchange() {
    choose([...chosen, ...named(picker.files)]);
    picker.value = "";
  } });
  const start = h("button.primary", { disabled: true }, "Start");
  const field = (label, commands, control) => h("label.field", { "data-for": commands }, label, control);
  const form = h("form", { onsubmit: send },
    h("label.drop", picker, h("b", "Drop files or folders here"), h("span.quiet", "or click to choose them")), listing,
    h("div.commands", Object.keys(COMMANDS).map((name) => h("label",
      h("input", { type: "radio", name: "command", value: name, checked: name === command, onchange: () => use(name) }),
      capital(name)))),
    meaning,
    h("div.fields",
      field("Questions, one a line", "ask", h("textarea", { name: "question", rows: 3, required: true, placeholder: "Which server does it contact?" })),
      field("Terms, one a line", "hunt", h("textarea", { name: "term", rows: 3 })),
      field("Or a list of terms", "hunt", h("input", { type: "file", name: "terms", multiple: true })),
      field("YARA rules (optional)", "triage hunt", h("input", { type: "file", name: "rules", multiple: true })),
      field("Archive password (optional, never stored)", "triage hunt ask",
        h("input", { type: "password", name: "password", autocomplete: "off" })),
      field("Also emulate programs (slower)", "triage", h("input", { type: "checkbox", name: "deep" }))),
    start, message);

  function choose(files) {
    chosen = files;
    start.disabled = !files.length;
    fill(listing, files.length > 0 && h("p",
      h("span.path", namesOf({ names: files.slice(0, 5).map(([name]) => name), files: files.length })),
      h("span.quiet", ` · ${bytes(files.reduce((sum, [, file]) => sum + file.size, 0))} `), button("Clear", () => choose([]))));
  }

  function use(name) {
    command = name;
    fill(meaning, COMMANDS[name]);
    for (const label of form.querySelectorAll(".field")) {
      label.hidden = label.lastChild.disabled = !label.dataset.for.includes(name);
    }
  }

  async function send(event) {
    event.preventDefault();
    const data = new FormData(form);
    const [questions, terms] = ["question", "term"].map((name) => data.get(name) ?? "");
    data.delete("question");
    data.delete("term");
    for (const line of questions.split(/\r?\n/)) if (line.trim()) data.append("question", line);
    // Sent as a list, what was pasted is read as any saved list is.
    if (terms.trim()) data.append("terms", new Blob([terms]), "the terms");
    for (const [name, file] of chosen) data.append("files", file, name);
    start.disabled = true;
    try {
      const run = await upload(data, (sent, total) => fill(message, note(`Sent ${bytes(sent)} of ${bytes(total)}.`)));
      location.assign(`${root}/runs/${run.id}`);
    } catch (error) {
      fill(message, warning(error.message));
    }
    start.disabled = false;
  }

  // The whole page takes a drop, since a browser would otherwise open the sample.
  for (const name of ["dragover", "dragleave", "drop"]) {
    addEventListener(name, (event) => {
      if (!event.dataTransfer.types.includes("Files") || event.target.matches?.(".field input[type=file]")) return;
      event.preventDefault();
      form.classList.toggle("dragged", name === "dragover");
      if (name === "drop") take([...event.dataTransfer.items]).catch((error) => fill(message, warning(error.message)));
    });
  }

  async function take(items) {
    const found = items.filter((item) => item.kind === "file").map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry ? filesUnder(entry) : named([item.getAsFile()]);
    });
    const files = (await Promise.all(found)).flat();
    choose([...chosen, ...files]);
  }

  use(command);
  return form;
}
