"""The page's style sheet."""

STYLE = """
:root {
  color-scheme: light dark;
  --page: #fff; --panel: #f6f8fa; --rule: #d1d9e0; --ink: #1f2328; --quiet: #59636e;
  --good: #116329; --cost: #8a4600; --bad: #b3261e; --note: #0550ae;
  --removed: #ffebe9; --added: #dafbe1; --first: #8c959f; --second: #2a78d6;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #0d1117; --panel: #161b22; --rule: #3d444d; --ink: #e6edf3; --quiet: #9198a1;
    --good: #56d364; --cost: #f0b35a; --bad: #ff7b72; --note: #79c0ff;
    --removed: #3a1d21; --added: #14301f; --first: #6e7681; --second: #4493f8;
  }
}
* { box-sizing: border-box; }
body {
  max-width: 84rem; margin: 0 auto; padding: 1.5rem 1.25rem 4rem; overflow-wrap: anywhere;
  background: var(--page); color: var(--ink); font: 15px/1.5 system-ui, sans-serif;
}
h1 { margin: 0; font-size: 1.6rem; }
h2 { margin: 2.25rem 0 .75rem; border-bottom: 1px solid var(--rule); font-size: 1.2rem; }
h3 { margin: 1.75rem 0 .4rem; font-size: .95rem; }
p, ul { margin: .5rem 0; }
ul { padding-left: 1.25rem; }
h3, code, pre, .source { font-family: ui-monospace, Menlo, Consolas, monospace; }
code, pre, .source { font-size: 13px; }
pre { overflow: auto; max-height: 40rem; padding: .75rem; background: var(--panel); }
summary { margin-top: .5rem; cursor: pointer; }
table { border-collapse: collapse; }
.scroll { overflow-x: auto; }
.quiet, th { color: var(--quiet); font-weight: normal; }
.good { color: var(--good); } .cost { color: var(--cost); }
.bad { color: var(--bad); } .note { color: var(--note); }
.columns { display: flex; flex-wrap: wrap; gap: 0 3rem; align-items: flex-start; }
.plain { margin: .5rem 0; font-variant-numeric: tabular-nums; overflow-wrap: normal; }
.plain th, .plain td {
  padding: .2rem 1.25rem .2rem 0; border-bottom: 1px solid var(--rule);
  text-align: left; vertical-align: top;
}
.figures td + td, .figures th + th { text-align: right; white-space: nowrap; }
.noted td:last-child { color: var(--quiet); text-align: left; white-space: normal; }
.source { width: 100%; table-layout: fixed; border: 1px solid var(--rule); }
.source.two { min-width: 44rem; }
.source th { padding: .2rem .5rem; background: var(--panel); text-align: left; }
.source td { padding: 0 .5rem; vertical-align: top; white-space: pre-wrap; tab-size: 4; }
.source .gutter { width: 4rem; }
.source .number { color: var(--quiet); text-align: right; user-select: none; white-space: pre; }
.source td + .number { border-left: 1px solid var(--rule); }
.removed { background: var(--removed); } .added { background: var(--added); }
.gap { background: var(--panel); color: var(--quiet); }
.mark {
  margin: .1rem 0 .25rem; padding-left: .5rem; border-left: 3px solid;
  font-family: system-ui, sans-serif; white-space: normal;
}
.chart {
  display: grid; grid-template-columns: fit-content(35%) minmax(4rem, 1fr) fit-content(35%);
  gap: .3rem 1rem; align-items: center; max-width: 64rem; margin: .75rem 0;
  font-variant-numeric: tabular-nums;
}
.track { position: relative; height: 1.1rem; }
.track > * { position: absolute; top: 0; height: 100%; }
.first { background: var(--first); } .second { background: var(--second); }
.slower { background: var(--bad); }
.track > .interval { top: calc(50% - 1px); height: 2px; background: var(--ink); }
.track > .baseline { top: -.2rem; height: 1.5rem; border-left: 1px solid var(--ink); }
.track > .tick { color: var(--quiet); white-space: nowrap; transform: translateX(-50%); }
"""
