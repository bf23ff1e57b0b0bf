// A hidden plot has no width, so each is drawn when it first shows.
function drawVisible() {
  for (const plot of document.querySelectorAll(".plot")) {
    const source = plot.querySelector(":scope > script");
    if (!source || !plot.offsetParent) continue;
    const { data, layout } = JSON.parse(source.textContent);
    source.remove();
    const { color, fontFamily } = getComputedStyle(document.body);
    Object.assign(layout, { paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(0,0,0,0)" });
    layout.font = { ...layout.font, color, family: fontFamily };
    Plotly.newPlot(plot, data, layout, { displayModeBar: false, responsive: true }).then(addFigureTools);
  }
}

for (const tabs of document.querySelectorAll(".tabs")) {
  const [nav, ...panels] = tabs.children;
  const show = (chosen) => {
    panels.forEach((panel, index) => {
      panel.hidden = index !== chosen;
      nav.children[index].setAttribute("aria-pressed", index === chosen);
    });
    drawVisible();
  };
  [...nav.children].forEach((button, index) => (button.onclick = () => show(index)));
  show(0);
}
document.addEventListener("toggle", drawVisible, true);
drawVisible();
showNewFocus();
for (const card of document.querySelectorAll(".flow-source[data-at]")) {
  card.onclick = () => {
    document.querySelector("[data-focus]")?.removeAttribute("data-focus");
    const sentence = document.querySelector(`.flow-documents [data-at="${card.dataset.at}"]`);
    sentence.dataset.focus = "";
    showFocus(sentence);
  };
}
