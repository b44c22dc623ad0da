// The best speed for each pair of values of two parameters.

function heatTable(search, down, across) {
  const keyOf = (row, column) => row * across.values.length + column;
  const groups = bestBy(search, (row) => keyOf(down.chosen[row], across.chosen[row]));
  const bestUs = bestTimeUs(search);
  const columns = valuesOf(search, across);
  const style = `width: ${99 / columns.length}%`;
  const cellAt = (row, column) => {
    const group = groups.get(keyOf(row.index, column.index));
    if (!group) return html('td', {});
    const text = group.us === Infinity ? '×' : `${Math.round(100 * bestUs / group.us)}`;
    return cell('td', search, group, bestUs, text);
  };
  return html(
      'table', {},
      valuesOf(search, down).reverse().map((row) => html(
          'tr', {}, html('th', {scope: 'row'}, row.text),
          columns.map((column) => cellAt(row, column)))),
      html('tr', {}, html('th', {scope: 'col'}),
           columns.map((column) => html('th', {scope: 'col', style}, column.text))));
}

/** The reader's choice of axes is kept in `search.axes`. */
function drawHeatMap(search) {
  byId('heat-rows').hidden = byId('heat-columns').hidden = !search?.axes;
  if (!search?.axes) {
    show('heat-chart');
    show('heat-note', search ? 'No parameter took two values.' : 'No trials are stored.');
    return;
  }
  ['heat-rows', 'heat-columns'].forEach((id, axis) => {
    const labels = search.parameters.map(({name}) => `${'↑→'[axis]} ${name}`);
    offer(id, labels, search.axes[axis], (index) => {
      search.axes[axis] = index;
      drawHeatMap(search);
    });
  });
  const [down, across] = search.axes.map((index) => search.parameters[index]);
  const cut = Math.max(down.values.length, across.values.length) > kMostValues;
  show('heat-chart', heatTable(search, down, across));
  show('heat-note', 'Each cell’s best speed, in % of this strategy’s best. Blank is untried.',
       byId('heat-chart').querySelector('.failed') && ' × is where all failed.',
       cut && ` Only the ${kMostValues} fastest values are shown.`);
}
