// Each winner's rate against its problem's arithmetic intensity.

/** Dashed lines from the slope to the right edge, with labels pushed apart. */
function computeRoofs(chart, roofs, startOf) {
  let labelY = -Infinity;
  return roofs.map(({dtype, tflops}, i) => {
    const y = chart.y(tflops);
    labelY = Math.max(y + 4, labelY + 12);
    const x1 = chart.x(startOf(tflops));
    return svg('g', {style: seriesStyle(i)},
               svg('line', {class: 'roof', x1, x2: chart.right, y1: y, y2: y}),
               svg('text', {class: 'roof-label', x: chart.right + 6, y: labelY},
                   `${dtype} ${numberText(tflops)}`));
  });
}

function rooflineNote(gpu) {
  const slope = gpu.bandwidth_gbs > 0 ?
      `The slope is the memory’s nominal ${countText(gpu.bandwidth_gbs)} GB/s, from the driver.` :
      'The memory’s bandwidth is unknown, so there is no slope.';
  return `${slope} Dashed roofs are the best rates in this report, not the card’s peak.`;
}

function drawRoofline(gpu, chosen, choose) {
  const problems = gpu.problems.filter((problem) => problem.tflops > 0);
  const types = gpu.roofs.map((roof) => roof.dtype);
  show('roofline-legend', legend(types),
       gpu.compared > 0 && html('span', {class: 'hollow'}, 'cuBLASLt'));
  if (problems.length === 0) {
    show('roofline-chart');
    show('roofline-note', 'There is no roofline: it needs a timed GEMM whose sizes are known.');
    return;
  }

  const slope = gpu.bandwidth_gbs / 1000;  // TFLOP/s for each operation per byte.
  const intensities = problems.map((problem) => problem.intensity);
  const rates = problems.flatMap((problem) => [problem.tflops, problem.vendor_tflops || Infinity]);
  const ceiling = 1.6 * gpu.roofs[0].tflops;
  const end = 1.5 * greatest(intensities);
  const start = Math.min(least(intensities) / 1.5, end / 100);
  const floor = Math.min(least(rates) / 1.6, ceiling / 100);
  // At this height, the card below ends level with the list of problems.
  const besideList = 19 * gpu.problems.length - 346;
  const chart = plot('roofline-chart', {
    xAxis: logAxis(start, end, 'operations per byte, if each matrix moves once'),
    yAxis: logAxis(floor, ceiling, 'TFLOP/s'),
    height: Math.max(320, Math.min(besideList, 480, 0.6 * byId('roofline-chart').clientWidth)),
    marginRight: 68,
  });

  const slopeAt = (tflops) => slope > 0 ? Math.min(Math.max(tflops / slope, start), end) : start;
  const [from, to] = [slopeAt(floor), slopeAt(ceiling)];
  const at = (problem, tflops) => ({cx: chart.x(problem.intensity), cy: chart.y(tflops)});
  const style = (problem) => seriesStyle(types.indexOf(problem.dtype));
  chart.add(
      computeRoofs(chart, gpu.roofs, slopeAt),
      from < to && svg('path', {
        class: 'bold',
        d: `M${chart.x(from)} ${chart.y(from * slope)}L${chart.x(to)} ${chart.y(to * slope)}`,
      }),
      problems.filter((problem) => problem.vendor_tflops > 0).map((problem) => svg(
          'circle',
          {class: 'ring', style: style(problem), r: 3.5, ...at(problem, problem.vendor_tflops)})),
      problems.map((problem) => svg(
          'circle',
          {class: 'dot', style: style(problem), r: 4.5, ...at(problem, problem.tflops),
           click: () => choose(problem)},
          svg('title', {}, `${problem.name}\n${problemFacts(problem)}`))),
      chosen.tflops > 0 && svg('circle', {class: 'halo', r: 7.5, ...at(chosen, chosen.tflops)}));
  show('roofline-note', rooflineNote(gpu));
}
