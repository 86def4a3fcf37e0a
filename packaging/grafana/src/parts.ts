// What the three dashboards share: variables, links and the three kinds of panel.
import * as common from '@grafana/grafana-foundation-sdk/common';
import * as dashboard from '@grafana/grafana-foundation-sdk/dashboard';
import * as prometheus from '@grafana/grafana-foundation-sdk/prometheus';
import * as statPanel from '@grafana/grafana-foundation-sdk/stat';
import * as tablePanel from '@grafana/grafana-foundation-sdk/table';
import * as timeseries from '@grafana/grafana-foundation-sdk/timeseries';

const DATASOURCE = { type: 'prometheus', uid: '${datasource}' };
const UNLIMITED: dashboard.ValueMapping = {
  type: dashboard.MappingType.RangeToText,
  options: { from: 1e18, to: null, result: { text: 'unlimited' } },
};
const SEVERITIES: dashboard.ValueMapping = {
  type: dashboard.MappingType.ValueToText,
  options: { critical: { color: 'red' }, warning: { color: 'orange' }, info: { color: 'blue' } },
};

export function board(uid: string, title: string, description: string): dashboard.DashboardBuilder {
  return new dashboard.DashboardBuilder(title)
    .uid(uid)
    .description(description)
    .tags(['hpcvet'])
    .time({ from: 'now-6h', to: 'now' })
    .refresh('1m')
    .tooltip(dashboard.DashboardCursorSync.Crosshair)
    .withVariable(
      new dashboard.DatasourceVariableBuilder('datasource').label('Data source').type('prometheus'),
    )
    .link(
      new dashboard.DashboardLinkBuilder('hpcvet')
        .type(dashboard.DashboardLinkType.Dashboards)
        .tags(['hpcvet'])
        .includeVars(true)
        .keepTime(true),
    );
}

export function labelVariable(name: string, label: string, series: string): dashboard.QueryVariableBuilder {
  return new dashboard.QueryVariableBuilder(name)
    .label(label)
    .datasource(DATASOURCE)
    .query(`label_values(${series}, ${name})`)
    .refresh(dashboard.VariableRefresh.OnTimeRangeChanged)
    .sort(dashboard.VariableSort.AlphabeticalAsc);
}

export function row(title: string): dashboard.RowBuilder {
  return new dashboard.RowBuilder(title);
}

function query(expr: string, index = 0): prometheus.DataqueryBuilder {
  return new prometheus.DataqueryBuilder().datasource(DATASOURCE).refId('ABCDEFGH'[index]).expr(expr);
}

interface Panel {
  title: string;
  description?: string;
  width?: number;
}

/** One number, which takes the colour `alarm` when it is above 0. */
export function count(panel: Panel & { expr: string; alarm?: string }): statPanel.PanelBuilder {
  const steps = [{ value: null, color: 'text' }, ...(panel.alarm ? [{ value: 1, color: panel.alarm }] : [])];
  return new statPanel.PanelBuilder()
    .title(panel.title)
    .description(panel.description ?? '')
    .datasource(DATASOURCE)
    .span(panel.width ?? 4)
    .height(3)
    .noValue('0')
    .graphMode(common.BigValueGraphMode.None)
    .reduceOptions(new common.ReduceDataOptionsBuilder().calcs(['lastNotNull']))
    .thresholds(new dashboard.ThresholdsConfigBuilder().mode(dashboard.ThresholdsMode.Absolute).steps(steps))
    .withTarget(query(panel.expr).instant());
}

/** `lines` maps each legend to its query. */
export function graph(
  panel: Panel & { unit: string; lines: Record<string, string> },
): timeseries.PanelBuilder {
  return new timeseries.PanelBuilder()
    .title(panel.title)
    .description(panel.description ?? '')
    .datasource(DATASOURCE)
    .span(panel.width ?? 12)
    .height(8)
    .unit(panel.unit)
    .min(0)
    .noValue('None')
    .lineInterpolation(common.LineInterpolation.StepAfter)
    .legend(new common.VizLegendOptionsBuilder().showLegend(true).placement(common.LegendPlacement.Bottom))
    .targets(
      Object.entries(panel.lines).map(([legend, expr], i) => query(expr, i).legendFormat(legend).range()),
    );
}

interface Column {
  /** Left out for a query that only supplies rows. */
  title?: string;
  expr: string;
  unit?: string;
}

function linkTo(uid: string, variable: string): dashboard.DynamicConfigValue[] {
  const url = `/d/${uid}?var-${variable}=\${__value.text:percentencode}&\${datasource:queryparam}&\${__url_time_range}`;
  return [{ id: 'links', value: [{ title: 'Open', url }] }];
}

const LABEL_STYLES: Record<string, dashboard.DynamicConfigValue[]> = {
  instance: linkTo('hpcvet-node', 'instance'),
  job_id: linkTo('hpcvet-job', 'job_id'),
  severity: [
    { id: 'mappings', value: [SEVERITIES] },
    { id: 'custom.cellOptions', value: { type: common.TableCellDisplayMode.ColorText } },
  ],
};

/** A row for each combination of `labels` (which maps labels to headings), with the columns' values beside it. */
export function table(
  panel: Panel & { labels: Record<string, string>; columns: Column[] },
): tablePanel.PanelBuilder {
  const labels = Object.keys(panel.labels);
  const fields = panel.columns.map((_, i) =>
    panel.columns.length > 1 ? `Value #${'ABCDEFGH'[i]}` : 'Value',
  );
  const headings = { ...panel.labels };
  const hidden: Record<string, boolean> = { Time: true };
  const builder = new tablePanel.PanelBuilder()
    .title(panel.title)
    .description(panel.description ?? '')
    .datasource(DATASOURCE)
    .span(panel.width ?? 12)
    .height(8)
    .filterable(true);

  for (const label of labels.filter((name) => name in LABEL_STYLES)) {
    builder.overrideByName(panel.labels[label], LABEL_STYLES[label]);
  }
  panel.columns.forEach((column, i) => {
    // Rows merge only if every query has the same labels.
    const expr = `max by (${labels.join(', ')}) (${column.expr})`;
    builder.withTarget(query(expr, i).instant().format(prometheus.PromQueryFormat.Table));
    if (column.title === undefined) {
      hidden[fields[i]] = true;
      return;
    }
    headings[fields[i]] = column.title;
    builder.overrideByName(column.title, [
      { id: 'unit', value: column.unit ?? 'none' },
      { id: 'mappings', value: [UNLIMITED] },
    ]);
  });
  const order = Object.fromEntries([...labels, ...fields].map((field, i) => [field, i]));
  return builder
    .withTransformation({ id: 'merge', options: {} })
    .withTransformation({
      id: 'organize',
      options: { excludeByName: hidden, indexByName: order, renameByName: headings },
    });
}

/** A column for each of the four limits; `series` gives the query for a metric's ending. */
export function limitColumns(series: (limit: string) => string): Column[] {
  return [
    { title: 'Memlock', expr: series('memlock_limit_bytes'), unit: 'bytes' },
    { title: 'Open files', expr: series('open_files_limit') },
    { title: 'Stack', expr: series('stack_limit_bytes'), unit: 'bytes' },
    { title: 'Processes', expr: series('processes_limit') },
  ];
}

export const FINDING_LABELS = { severity: 'Severity', check: 'Check', subject: 'Subject', cause: 'Cause' };
export const DRIFT_LABELS = { setting: 'Setting', subject: 'Of', value: 'Has', majority: 'Majority' };

export function driftSince(selector: string): Column[] {
  const expr = `instance:hpcvet_drift:since_timestamp_seconds{${selector}} * 1000`;
  return [{ title: 'Since', expr, unit: 'dateTimeAsIso' }];
}
