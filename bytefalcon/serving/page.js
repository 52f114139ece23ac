"use strict";

const field = (id) => document.getElementById(id);
let timer;
let latest = 0; // A reply to anything typed earlier is dropped.

async function post(path, body) {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${field("key").value}` };
  const asked = { text: field("text").value, instruction: field("instruction").value || null, ...body };
  const response = await fetch(path, { method: "POST", headers, body: JSON.stringify(asked) });
  const reply = await response.json();
  if (response.status === 401) field("locked").hidden = false;
  if (!response.ok) throw new Error(reply.error.message);
  return reply;
}

function marked(tag, text) {
  return text ? [Object.assign(document.createElement(tag), { textContent: text })] : [];
}

function show(reply) {
  field("diff").replaceChildren(...reply.diff.flatMap(([before, after]) =>
    before === after ? [before] : [...marked("del", before), ...marked("ins", after)]));
  field("confidence").textContent = `confidence ${Math.round(100 * reply.confidence)}%`;
  field("output").value = reply.prediction;
  field("save").disabled = !field("text").value;
}

async function reporting(action) {
  try {
    field("message").textContent = (await action()) ?? "";
  } catch (error) {
    field("message").textContent = error.message;
  }
}

for (const id of ["text", "instruction", "key"]) {
  field(id).addEventListener("input", () => {
    const turn = ++latest;
    field("save").disabled = true;
    clearTimeout(timer);
    timer = setTimeout(() => reporting(async () => {
      const reply = await post("v1/rewrite", { diff: true });
      if (turn === latest) show(reply);
    }), 150);
  });
}

field("save").addEventListener("click", () => reporting(async () => {
  const { saved } = await post("save", { output: field("output").value });
  return `Saved to ${saved}. The next cycle will learn from it.`;
}));
