// Reads the blocks that `page.py` writes.

const FORMAT = 1;

// A block is whole once the parser has gone past it.
function arrival(id) {
  return new Promise((resolve, reject) => {
    const look = () => {
      const block = document.getElementById(id);
      if (block?.nextSibling) resolve(block.textContent);
      else if (document.readyState === "loading") setTimeout(look, 5);
      else reject(new Error("this copy of the report is cut short"));
    };
    look();
  });
}

function fromBase64(text) {
  const binary = atob(text);
  const data = new Uint8Array(binary.length);
  for (let n = 0; n < data.length; n++) data[n] = binary.charCodeAt(n);
  return data;
}

async function blockLines(id) {
  const packed = new Response(fromBase64(await arrival(id))).body;
  const text = await new Response(packed.pipeThrough(new DecompressionStream("deflate"))).text();
  return text.split("\n").filter(Boolean);
}

// A 64-bit address would lose its last digits as a Number.
function parsed(line) {
  if (!/[:,[]\d{16}/.test(line)) return JSON.parse(line);
  return JSON.parse(line, (_, value, context) =>
    !Number.isSafeInteger(value) && /^\d+$/.test(context?.source) ? BigInt(context.source) : value);
}

async function openRun() {
  const { format, summary, gap, blocks } = JSON.parse((await blockLines("run"))[0]);
  if (format !== FORMAT) throw new Error("another release of Luduan wrote this report");
  const all = async (name) =>
    (await Promise.all(blocks[name].map((_, n) => blockLines(`${name}-${n}`)))).flat().map(parsed);
  const [rows, steps] = await Promise.all([all("rows"), all("steps")]);
  return {
    summary,
    gap,
    rows,
    steps,
    inputs: () => all("inputs"),
    results: () => all("results"),

    async result(number) {
      let block = 0;
      while (number >= blocks.results[block]) number -= blocks.results[block++];
      return parsed((await blockLines(`results-${block}`))[number]);
    },

    // The numbers of the results that hold `text` anywhere.
    async holding(text, stillWanted) {
      const needle = JSON.stringify(text).slice(1, -1);
      const found = new Set();
      let number = 0;
      for (let block = 0; block < blocks.results.length && stillWanted(); block++) {
        for (const line of await blockLines(`results-${block}`)) {
          if (line.toLowerCase().includes(needle)) found.add(number);
          number++;
        }
      }
      return found;
    },
  };
}
