// Opens the runs behind a count, in a standalone file. report/embedded_runs.py writes the data.
"use strict";

(() => {
  const PAGE = 50;
  const dialog = document.getElementById("run-list");
  const part = (name) => dialog.querySelector(`[data-part=${name}]`);
  let data, chosen, page;

  function show() {
    const pages = Math.max(1, Math.ceil(chosen.length / PAGE));
    part("rows").replaceChildren();
    for (const run of chosen.slice(page * PAGE, (page + 1) * PAGE)) {
      const row = part("rows").insertRow();
      for (const text of [...run.slice(0, -1), data.causes[run.at(-1)]]) row.insertCell().textContent = text || "–";
    }
    part("page").textContent = `Page ${page + 1} of ${pages}`;
    part("back").disabled = page === 0;
    part("next").disabled = page + 1 === pages;
  }

  document.addEventListener("click", (event) => {
    const among = event.target.closest("[data-among]")?.dataset.among;
    if (!among) return;
    event.preventDefault();
    data ??= JSON.parse(document.getElementById("run-data").textContent);
    const sets = JSON.parse(among).map((name) => {
      const negated = name.startsWith("!");
      const [words, steps] = data.sets[name.slice(Number(negated))];
      let run = 0;
      return { negated, words: words && (negated ? "not " : "") + words, runs: new Set(steps.map((step) => (run += step))) };
    });
    chosen = data.runs.filter((_, run) => sets.every((each) => each.runs.has(run) !== each.negated));
    const words = [...sets.map((each) => each.words), data.only].filter(Boolean).join(", ");
    part("title").textContent = `${chosen.length.toLocaleString("en")} ${chosen.length === 1 ? "run" : "runs"} ${words}`;
    page = 0;
    show();
    dialog.showModal();
  });
  part("back").addEventListener("click", () => show(--page));
  part("next").addEventListener("click", () => show(++page));
  part("close").addEventListener("click", () => dialog.close());
})();
