// The rows that the page holds of a cell.
function rowCard({ idName, ids, numberName, numbers, images, fields }, at, remark) {
  const name = `${idName} ${ids[at]}`;
  const card = make("li");
  if (images?.[at]) card.append(make("img", { src: images[at], alt: name }));
  else if (images) card.append(make("span", { className: "missing" }, "missing"));
  card.append(make("span", { className: "id", title: name }, String(ids[at])));
  if (numbers) card.append(make("small", { title: numberName }, numbers[at]));
  if (remark) card.append(make("small", { className: "remark" }, remark));
  for (const [title, values] of fields) {
    card.append(make("p", {}, make("small", {}, title), " ", values[at]));
  }
  return card;
}

/** `total` is how many rows the cell has, as text, if that is known. */
function heldRows(examples, cell, total, remarkOn) {
  const { starts, sizes, ids, idName, numberName, images, fields } = examples;
  const note = (text) => make("p", { className: "note" }, text);
  if (!sizes[cell]) return [note("To stay small, the page holds none of these rows.")];
  const held = Array.from({ length: sizes[cell] }, (_, offset) => starts[cell] + offset);
  const cards = make("ul", { className: "cards", tabIndex: 0 },
    ...held.map((at) => rowCard(examples, at, remarkOn?.(at))));
  cards.classList.toggle("pictured", Boolean(images));
  cards.classList.toggle("worded", fields.length > 0);
  const size = held.length.toLocaleString("en");
  const count = size === total ? `All ${total}` : total ? `${size} of ${total}` : `${size} shown`;
  const order = numberName ? ", the most confident first" : "";
  const [noun, counting] = idName === "row" ? ["positions", " Positions count from 0."] : ["ids", ""];
  const copy = make("div", { className: "controls copy" },
    make("input", { readOnly: true, value: held.map((at) => ids[at]).join(", "), ariaLabel: noun }),
    make("button", {}, `Copy ${noun}`));
  return [note(`${count}${order}.${counting}`), cards, copy];
}
