// The list of batches, and the timeline of one batch's tasks.

let pinnedBatch = null;

function showBatches(batches) {
  const chosen = pinnedBatch ?? batches.find(batch => batch.rows > 0) ?? batches[0];
  const pin = batch => () => {
    pinnedBatch = batch;
    showBatches(batches);
  };
  const list = table([
    ["Batch", b => Object.assign(el("button.link", exact(b.id)), { onclick: pin(b) })],
    ["Started", b => clock(b.started)],
    ["Rows", b => exact(b.rows), "number"],
    ["Delay", b => duration(b.scheduling_delay_ns), "number"],
    ["Took", b => el(b.processing_ns > b.interval_ns ? "span.warning" : "span", duration(b.processing_ns)), "number"],
  ], batches, "No batch has finished yet.");
  list.querySelectorAll("tbody tr")[batches.findIndex(batch => batch.id === chosen.id)]?.classList.add("chosen");
  fill(byId("batches"), list);
  Object.assign(byId("unpin"), { hidden: !pinnedBatch, onclick: pin(null) });
  if (chosen) showTasks(chosen);
}

function barsOf(batch) {
  const steps = [
    { from: 0, to: batch.planning_ns, kind: "step", label: "plan" },
    batch.committed && { from: batch.processing_ns - batch.committing_ns, to: batch.processing_ns, kind: "step", label: "commit" },
  ];
  const tasks = batch.stages.flatMap(stage => stage.tasks.map(task => ({
    executor: task.executor, from: task.took_ns ? Math.max(task.ended_ns - task.took_ns, task.launched_ns) : task.launched_ns, to: task.ended_ns,
    kind: task.outcome === "won" ? task.locality : task.outcome, label: `${stage.operator} #${task.partition}`,
  })));
  const byExecutor = [...Map.groupBy(tasks, task => task.executor)].sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
  return [["batch loop", present(steps)], ...byExecutor];
}

// lanesOf stacks the bars that overlap.
function lanesOf(bars) {
  const lanes = [];
  for (const bar of bars.toSorted((a, b) => a.from - b.from)) {
    const free = lanes.find(lane => lane.at(-1).to <= bar.from);
    if (free) free.push(bar);
    else lanes.push([bar]);
  }
  return lanes;
}

function showTasks(batch) {
  const along = ns => `${(100 * ns) / batch.processing_ns}%`;
  const draw = ({ from, to, kind, label }) =>
    styled(titled(el(`div.bar.${kind}`, label), `${label}: ${duration(to - from)}, ${kind}`), { left: along(from), width: along(to - from) });
  byId("tasks-title").textContent = `Tasks of batch ${exact(batch.id)}`;
  fill(byId("tasks"),
    el("div.ticks", [0, 1, 2, 3, 4].map(i => el("span", duration((batch.processing_ns * i) / 4)))),
    barsOf(batch).map(([name, bars]) => el("div.track", el("span", name), el("div", lanesOf(bars).map(lane => el("div.lane", lane.map(draw)))))));
}
