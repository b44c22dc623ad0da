// The best trial for each value of some parameters, as a coloured cell.

const kMostValues = 32;

/** A Map from `keyOf(row)` to the trials with that key: their count, and the best row and time. */
function bestBy(search, keyOf) {
  const groups = new Map();
  search.time_us.forEach((us, row) => {
    const key = keyOf(row);
    if (!groups.has(key)) groups.set(key, {trials: 0, us: Infinity, row});
    const group = groups.get(key);
    ++group.trials;
    if (us > 0 && us < group.us) Object.assign(group, {us, row});
  });
  return groups;
}

/** A parameter's values in ascending order, each with its trials. Of too many, the fastest. */
function valuesOf(search, parameter) {
  return [...bestBy(search, (row) => parameter.chosen[row])]
      .map(([index, group]) => ({index, text: parameter.values[index], group}))
      .sort((a, b) => a.group.us - b.group.us || 0)
      .slice(0, kMostValues)
      .sort((a, b) => a.index - b.index);
}

const bestTimeUs = (search) => bestBy(search, () => 0).get(0).us;

function configText(search, row) {
  return search.parameters.map(({name, values, chosen}) => `${name}=${values[chosen[row]]}`)
      .sort().join(' ');
}

function cellTitle(search, group, bestUs) {
  const trials = counted(group.trials, 'trial');
  if (group.us === Infinity) return `${trials}, of which none passed`;
  return `${timeText(group.us)}, ${percentText(bestUs / group.us)} of the best speed, ` +
      `in ${trials}\n${configText(search, group.row)}`;
}

function cell(tag, search, group, bestUs, text) {
  const title = cellTitle(search, group, bestUs);
  if (group.us === Infinity) return html(tag, {class: 'cell failed', title}, text);
  const heat = (bestUs / group.us) ** 6;  // The differences near the best are the ones that matter.
  const classes = ['cell', heat > 0.72 && 'hot', group.us === bestUs && 'best'];
  const style = `--heat: ${100 * heat}%`;
  return html(tag, {class: classes.filter(Boolean).join(' '), style, title}, text);
}
