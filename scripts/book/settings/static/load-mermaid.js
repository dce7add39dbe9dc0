// The Sphinx extension imports a module, and Mermaid's one-file build is a plain script.
await new Promise((onload, onerror) => {
  const src = new URL("mermaid.min.js", import.meta.url);
  document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }));
});

export default window.mermaid;
