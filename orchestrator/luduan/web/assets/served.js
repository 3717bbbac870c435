// What a report gains when the server shows it.

const DOWNLOADS = { HTML: "report", CSV: "report?format=csv", STIX: "report?format=stix", "Run folder": "download" };

host.links = () => [
  homeLink(),
  Object.entries(DOWNLOADS).map(([label, path]) => h("a", { href: `${runAddress}/${path}`, download: true }, label)),
  deleter(),
];
host.sampleLink = (sha256) => h("a.screen.download", { href: `${runAddress}/samples/${sha256}` }, "Download sample");
