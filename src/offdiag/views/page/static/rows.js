// The panel that shows the rows behind a cell.
function rowCard(at) {
  const { idName, ids, numberName, numbers, images, fields } = matrix.examples;
  const name = `${idName} ${ids[at]}`;
  const card = make("li");
  if (images?.[at]) card.append(make("img", { src: images[at], alt: name }));
  else if (images) card.append(make("span", { className: "missing" }, "missing"));
  card.append(make("span", { className: "id", title: name }, String(ids[at])));
  if (numbers) card.append(make("small", { title: numberName }, numbers[at]));
  for (const [title, values] of fields) {
    card.append(make("p", {}, make("small", {}, title), " ", values[at]));
  }
  return card;
}

function idsToCopy(ids) {
  const noun = matrix.examples.idName === "row" ? "positions" : "ids";
  const field = make("input", { readOnly: true, value: ids.join(", "), ariaLabel: noun });
  const button = make("button", {}, `Copy ${noun}`);
  button.onclick = () => {
    field.select();
    // Unlike the Clipboard API, this works in a notebook's frame and over plain HTTP.
    if (document.execCommand("copy")) button.textContent = "Copied";
  };
  return make("div", { className: "controls copy" }, field, button);
}

function heldRows(at) {
  const { starts, sizes, ids, idName, numberName, images, fields } = matrix.examples;
  const note = (text) => make("p", { className: "note" }, text);
  if (!sizes[at]) return [note("To stay small, the page holds none of these rows.")];
  const held = Array.from({ length: sizes[at] }, (_, offset) => starts[at] + offset);
  const cards = make("ul", { className: "cards", tabIndex: 0 }, ...held.map(rowCard));
  cards.classList.toggle("pictured", Boolean(images));
  cards.classList.toggle("worded", fields.length > 0);
  const total = matrix.texts.count[at];
  const isAll = !matrix.weighted && held.length.toLocaleString("en") === total;
  const count = isAll ? `All ${total}` : matrix.weighted ? `${held.length} shown` : `${held.length} of ${total}`;
  const order = numberName ? ", the most confident first" : "";
  const counting = idName === "row" ? " Positions count from 0." : "";
  return [note(`${count}${order}.${counting}`), cards, idsToCopy(held.map((row) => ids[row]))];
}

function showRows(actual, predicted) {
  const at = cellAt(actual, predicted);
  const [what, amount] = cellInWords(actual, predicted);
  one("#cell").replaceChildren(
    make("div", { role: "status" }, make("h3", {}, what), make("p", {}, amount)),
    ...(matrix.examples && at !== undefined ? heldRows(at) : []),
  );
}
