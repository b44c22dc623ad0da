// Failed trials by cause, each with its configuration and log.

function failureExamples({examples, count}) {
  const shown = examples.flatMap(({problem, config, cause}) => [
    html('p', {class: 'note'}, html('b', {}, problem), ' ', html('code', {}, config)),
    cause && html('pre', {}, cause),
  ]);
  const more = count - examples.length;
  return [...shown, more > 0 && html('p', {class: 'note'}, `And ${countText(more)} more.`)];
}

function failureRow(group) {
  return html(
      'details', {},
      html('summary', {},
           html('span', {class: 'outcome'}, `${countText(group.count)} × ${group.outcome}`),
           html('span', {}, group.strategy),
           html('code', {}, group.headline || 'No cause was recorded.')),
      failureExamples(group));
}

function drawFailures(gpu) {
  const unlisted = gpu.failures.reduce((left, group) => left - group.count, gpu.failed);
  const failed = gpu.failed > 0 ? countText(gpu.failed) : 'None';
  show('failures-note', `${failed} of ${counted(gpu.trials, 'trial')}, over all problems.`,
       unlisted > 0 && ` Not listed: ${countText(unlisted)} with rarer causes.`);
  show('failures-rows', gpu.failures.map(failureRow));
}
