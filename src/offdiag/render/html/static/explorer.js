// The matrix's controls: which classes the table shows, how, and which cell is chosen.
const MOST_SHOWN = map ? 12 : classCount;
const ends = (at) => [matrix.actual[at], matrix.predicted[at]];
let chosen = ends(matrix.largest[0] ?? 0);
let around = null; // The classes of the cell that was picked on the map.
let transposed = false;

/** These classes, and then the classes of the largest errors that pass the test. */
function withConfused(classes, test) {
  const found = new Set(classes.slice(0, MOST_SHOWN));
  for (const pair of matrix.largest.map(ends).filter(test)) {
    if (found.size + pair.filter((each) => !found.has(each)).length > MOST_SHOWN) break;
    for (const each of pair) found.add(each);
  }
  return [...found];
}

/** The classes to show, and what they are. */
function classesInView() {
  const sought = one("#find").value.trim().toLowerCase();
  const group = matrix.groups[one("#group").value];
  const near = (classes) => withConfused(classes, (pair) => pair.some((c) => classes.includes(c)));
  if (sought) {
    const named = (test) => matrix.orders.given.filter((c) => test(matrix.names[c].toLowerCase()));
    const exact = named((name) => name === sought);
    const matches = exact.length ? exact : named((name) => name.includes(sought));
    if (!matches.length) return [[], "No class has such a name."];
    const more = matches.length > MOST_SHOWN;
    return [near(matches), more
      ? `The first ${MOST_SHOWN} of ${matches.length} matches.`
      : "What matches, with the classes that it is most confused with."];
  }
  if (around) return [near(around), "The chosen cell, with the classes most confused with its own."];
  if (group?.length <= MOST_SHOWN) return [group, `The group's ${group.length} classes.`];
  if (group) {
    const classes = withConfused([], (pair) => pair.every((each) => group.includes(each)));
    return [classes, `The ${classes.length} most confused of the group's ${group.length} classes.`];
  }
  if (!map) return [matrix.orders.given, ""];
  if (!matrix.largest.length) return [matrix.orders.given.slice(0, MOST_SHOWN), "The first classes."];
  return [withConfused([], () => true), "The classes of the largest confusions."];
}

function drawTable() {
  const [classes, note] = classesInView();
  const ordered = matrix.orders[one("#order").value].filter((each) => classes.includes(each));
  const way = one("[name=way]:checked").value;
  holder.replaceChildren(ordered.length ? matrixTable(ordered, way, transposed) : "");
  one("#table .note").textContent = note;
  const inView = (pair) => pair.every((each) => classes.includes(each));
  if (ordered.length) {
    choose(inView(chosen) ? chosen : matrix.largest.map(ends).find(inView) ?? [ordered[0], ordered[0]]);
  }
}

function goTo(pair) {
  [chosen, around, one("#find").value, one("#group").value] = [pair, map && pair, "", ""];
  drawTable();
}

holder.addEventListener("choose", ({ detail }) => {
  chosen = detail;
  if (map) markOnMap(...chosen);
});
map?.addEventListener("pointerleave", (event) => showTip(null, event));
map?.addEventListener("pointermove", (event) => showTip(cellOnMap(event), event));
map?.addEventListener("click", (event) => {
  const pair = cellOnMap(event);
  if (pair) goTo(pair);
});
for (const button of all(".confusions button")) {
  button.addEventListener("click", () => {
    goTo(cellOf(button));
    one("#matrix").scrollIntoView();
    one("[aria-selected]", holder).focus({ preventScroll: true });
  });
}

one("#matrix .controls").addEventListener("input", ({ target }) => {
  if (target.id === "group") one("#find").value = "";
  if (target.id === "find") one("#group").value = "";
  if (target.id === "group" || target.id === "find") around = null;
  drawTable();
});
one("#transpose").addEventListener("click", ({ target }) => {
  target.ariaPressed = transposed = !transposed;
  if (map) transposeMap(transposed);
  drawTable();
});

drawTable();
