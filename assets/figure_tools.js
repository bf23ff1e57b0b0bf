// Gives each Plotly figure SVG and PNG buttons. Exports are slide-sized, dark on white, whatever the theme.
async function exportFigure(plot, format) {
  const ink = { color: "#1c2330" };
  const layout = JSON.parse(JSON.stringify({ ...plot.layout, template: {} }));
  Object.assign(layout, { paper_bgcolor: "white", plot_bgcolor: "white", font: { ...ink, size: 20 } });
  layout.margin = Object.fromEntries(["l", "r", "t", "b"].map((side) => [side, 30 + 1.3 * (layout.margin?.[side] ?? 0)]));
  const size = { width: 1280, height: 720, scale: format === "png" ? 1.5 : 1 };
  await window.Plotly.downloadImage({ data: plot.data, layout }, { format, filename: "flowcore-figure", ...size });
}

function addFigureTools(plot) {
  if (plot.querySelector(":scope > .figure-tools")) return;
  const tools = Object.assign(document.createElement("div"), { className: "figure-tools" });
  for (const format of ["svg", "png"]) {
    const button = Object.assign(document.createElement("button"), { textContent: format.toUpperCase() });
    button.title = `Download this figure as ${format.toUpperCase()}`;
    button.onclick = () => exportFigure(plot, format);
    tools.append(button);
  }
  plot.append(tools);
}
