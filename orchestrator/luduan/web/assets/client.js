// Talks to the API.

const root = location.pathname.match(/^(\/s\/\w+)?/)[0]; // the path that the session is bound to
const runAddress = `${root}/api${location.pathname.slice(root.length)}`; // on the page of a run
const homeLink = () => h("a", { href: `${root}/` }, "All runs");

async function api(path, options) {
  const response = await fetch(path, options);
  const body = response.status === 204 ? null : await response.json();
  if (!response.ok) throw new Error(body.detail);
  return body;
}

const namesOf = ({ names, files }) =>
  names.join(", ") + (files > names.length ? ` and ${count(files - names.length)} more` : "");

const deleter = () => button("Delete", async () => {
  if (!confirm("Delete this run, with its samples and results?")) return;
  await api(runAddress, { method: "DELETE" });
  location.assign(`${root}/`);
});
