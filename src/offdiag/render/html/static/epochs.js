// The slider that follows the validation matrix through the epochs.
one("#epochs input").addEventListener("input", ({ target }) => {
  const frames = all("#epochs [data-epoch]");
  frames.forEach((frame, at) => { frame.hidden = at !== target.valueAsNumber; });
  one("#epochs output").value = frames[target.valueAsNumber].dataset.epoch;
});
