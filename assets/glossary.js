// Streamlit scrolls to an anchor before the entries above it have their height, and so lands beside it.
{
  const hold = new ResizeObserver(() => document.getElementById(location.hash.slice(1))?.scrollIntoView());
  hold.observe(document.querySelector(".st-key-glossary"));
  for (const name of ["wheel", "pointerdown", "keydown"])
    addEventListener(name, () => hold.disconnect(), { once: true });
}
