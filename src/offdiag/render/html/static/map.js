// With many classes, a map of every cell leads to a table of a few.
const map = one("#map svg");
const mapPlace = [];
matrix.orders.grouped.forEach((each, place) => { mapPlace[each] = place; });

/** The actual and predicted class of the cell nearest the pointer, if one is near. */
function cellOnMap({ clientX, clientY }) {
  const toMap = one("g", map).getScreenCTM().inverse();
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(toMap);
  let [nearest, least] = [null, Math.max(classCount / 50, 1)];
  matrix.actual.forEach((actual, at) => {
    const predicted = matrix.predicted[at];
    const distance = Math.hypot(mapPlace[predicted] - x, mapPlace[actual] - y);
    if (distance < least) [nearest, least] = [[actual, predicted], distance];
  });
  return nearest;
}

function markOnMap(actual, predicted) {
  one("circle", map).setAttribute("cx", mapPlace[predicted]);
  one("circle", map).setAttribute("cy", mapPlace[actual]);
}

function transposeMap(transposed) {
  one("g", map).setAttribute("transform", `matrix(${transposed ? "0 1 1 0" : "1 0 0 1"} 0 0)`);
  all("#map .axis").forEach((title, side) => {
    title.textContent = Boolean(side) === transposed ? "Predicted" : "Actual";
  });
}
