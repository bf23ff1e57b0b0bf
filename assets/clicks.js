// Streamlit reports no clicks on heatmaps or on HTML. This reports those inside any container keyed "click-AREA".
export default function ({ setTriggerValue }) {
  const send = (element, detail) => {
    const area = element.closest("[class*='st-key-click-']")?.className.match(/st-key-click-([a-z]+)/);
    if (area) setTriggerValue("click", { area: area[1], ...detail });
  };
  const onWord = (event) => {
    const word = event.target.closest?.("[data-at]");
    if (word) send(word, { positions: word.dataset.at.split(",").map(Number) });
  };
  const onPoint = (plot, [point]) => {
    const { rows, columns } = point.data.meta ?? {};
    if (rows) send(plot, { row: rows[point.pointNumber[0]], column: columns[point.pointNumber[1]] });
    else if (typeof point.customdata === "number") send(plot, { positions: [point.customdata] });
    else if (typeof point.customdata === "string") send(plot, { name: point.customdata });
  };
  // Plotly drops its listeners when it redraws from scratch, so they are renewed as the pointer arrives.
  const onPointer = (event) => {
    const plot = event.target.closest?.(".js-plotly-plot");
    if (!plot?.on) return;
    addFigureTools(plot);
    if (plot.flowcoreListener) plot.removeListener("plotly_click", plot.flowcoreListener);
    plot.flowcoreListener = ({ points }) => onPoint(plot, points);
    plot.on("plotly_click", plot.flowcoreListener);
  };
  window.flowcoreListening?.abort();
  const { signal } = (window.flowcoreListening = new AbortController());
  document.addEventListener("click", onWord, { signal });
  document.addEventListener("pointermove", onPointer, { signal, passive: true });
  document.addEventListener("pointerdown", onPointer, { signal, capture: true });
}
