// The sliders choose among values that Python computed.
const tuning = JSON.parse(one("#threshold-data").textContent);
const [thresholdSlider, priceSlider] = [one("#threshold"), one("#price")];

function tune() {
  const [stop, price] = [thresholdSlider.valueAsNumber, priceSlider.valueAsNumber];
  for (const output of all("[data-shows]")) output.value = tuning.texts[output.dataset.shows][stop];
  thresholdSlider.ariaValueText = tuning.texts.threshold[stop];
  one("#priced").value = priceSlider.ariaValueText = tuning.prices[price];
  one("#paid").value = tuning.costs[price][stop];
  all("#costs > div").forEach((chart, at) => { chart.hidden = at !== price; });
  for (const line of all("line.moved")) {
    for (const end of ["x1", "x2"]) line.setAttribute(end, `${tuning.cursor[stop]}%`);
  }
  for (const [kind, points] of Object.entries(tuning.marks)) {
    const mark = one(`[data-chart=${kind}] .moved`);
    mark.style.visibility = points[stop] ? "" : "hidden";
    points[stop]?.forEach((at, side) => mark.setAttribute(side ? "cy" : "cx", `${at}%`));
  }
}

one(".sliders").addEventListener("input", tune);
one("#cheapest").addEventListener("click", () => {
  thresholdSlider.value = tuning.cheapest[priceSlider.value];
  tune();
});
one("#reset").addEventListener("click", () => {
  for (const slider of [thresholdSlider, priceSlider]) slider.value = slider.defaultValue;
  tune();
});
tune();
