// Scrolls the documents, and not the page, to the sentence that is being looked at.
function showFocus(sentence) {
  const box = sentence.closest(".flow-documents");
  box.scrollTop = sentence.offsetTop - Math.max(20, (box.clientHeight - sentence.offsetHeight) / 2);
}

function showNewFocus() {
  for (const sentence of document.querySelectorAll(".flow-documents [data-focus]")) {
    if (!sentence.wasShown && sentence.offsetParent) (sentence.wasShown = true), showFocus(sentence);
  }
}
