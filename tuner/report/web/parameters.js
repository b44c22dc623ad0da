// How much of the spread in time each parameter explains, and its best values.

function parameterRow(search, parameter, bestUs) {
  const hidden = parameter.values.length - kMostValues;
  return html(
      'div', {class: 'parameter'},
      html('code', {}, parameter.name),
      bar(0, parameter.explained),
      html('span', {class: 'share'}, percentText(parameter.explained)),
      html('span', {class: 'values'},
           valuesOf(search, parameter)
               .map(({text, group}) => cell('span', search, group, bestUs, text)),
           hidden > 0 && html('span', {class: 'note'}, `and ${countText(hidden)} more`)));
}

function drawParameters(problem, search) {
  show('winner', problem.time_us && [
    `${problem.raced ? 'The winner of the final race' : 'The best trial'}: `,
    html('code', {}, `${problem.strategy} ${problem.config}`),
  ]);
  if (!search) {
    show('parameters-note', 'No trials are stored.');
    show('parameters-rows');
    return;
  }
  const bestUs = bestTimeUs(search);
  const varied = search.parameters.filter((parameter) => parameter.values.length > 1);
  const passed = search.time_us.filter((us) => us > 0).length;
  show('parameters-note',
       `From ${counted(passed, 'passed trial')} of ${search.strategy} on ${problem.name}. `,
       'A bar is the share of the variance in log time that the parameter explains alone. ',
       'Parameters that a search changes together share the credit, so the bars can add up to ',
       'over 100%. A value’s colour is the best speed reached with it.');
  show('parameters-rows', varied.map((parameter) => parameterRow(search, parameter, bestUs)));
}
