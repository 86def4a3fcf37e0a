import { FINDING_LABELS, board, count, graph, labelVariable, limitColumns, row, table } from './parts.js';

const JOB = 'job_id="$job_id"';
// Tables look back over the whole time range, so they work for a job that has ended.
const last = (metric: string) => `last_over_time(${metric}{${JOB}}[$__range])`;
const most = (metric: string) => `max_over_time(${metric}{${JOB}}[$__range])`;
const rate = (label: string, counter: string) =>
  `sum by (${label}) (rate(${counter}{${JOB}}[$__rate_interval]))`;

export const job = board(
  'hpcvet-job',
  'hpcvet / Job',
  'One job across its nodes: findings, limits, binding and traffic.',
)
  .withVariable(labelVariable('job_id', 'Job', '{__name__=~"hpcvet_job_ranks|hpcvet_finding", job_id!=""}'))
  .withPanel(
    count({
      title: 'Checks that fired',
      width: 8,
      alarm: 'orange',
      expr: `count(group by (check) (${last('hpcvet_finding')}))`,
    }),
  )
  .withPanel(count({ title: 'Nodes', width: 8, expr: `count(${last('hpcvet_job_ranks')})` }))
  .withPanel(
    count({
      title: 'Ranks',
      description: "The sum of each node's peak.",
      width: 8,
      expr: `sum(${most('hpcvet_job_ranks')})`,
    }),
  )
  .withPanel(
    table({
      title: 'Findings',
      description: '"journalctl HPCVET_JOB_ID=<job>" on the node has the evidence and the fix.',
      labels: { instance: 'Node', ...FINDING_LABELS },
      columns: [{ expr: last('hpcvet_finding') }],
    }),
  )
  .withPanel(
    table({
      title: 'Lowest limits on each node',
      labels: { instance: 'Node' },
      columns: [
        { title: 'Ranks', expr: most('hpcvet_job_ranks') },
        { title: 'Pinned', expr: most('hpcvet_job_pinned_bytes'), unit: 'bytes' },
        ...limitColumns((limit) => last(`hpcvet_job_${limit}`)),
      ],
    }),
  )
  .withRow(row('Placement'))
  .withPanel(
    graph({
      title: 'Ranks of each multi-node launch',
      width: 8,
      unit: 'none',
      lines: {
        '{{launch}} running': `sum by (launch) (hpcvet_launch_ranks{${JOB}})`,
        '{{launch}} world size': `max by (launch) (hpcvet_launch_world_ranks{${JOB}})`,
      },
    }),
  )
  .withPanel(
    graph({
      title: 'Ranks by binding',
      width: 8,
      unit: 'none',
      lines: { '{{width}}': `sum by (width) (hpcvet_job_binding_ranks{${JOB}})` },
    }),
  )
  .withPanel(
    table({
      title: 'Ranks by the NIC that they hold',
      width: 8,
      labels: { instance: 'Node', device: 'Device', locality: 'Locality' },
      columns: [{ title: 'Ranks', expr: most('hpcvet_job_nic_ranks') }],
    }),
  )
  .withRow(row('Traffic'))
  .withPanel(
    graph({
      title: 'Fabric traffic',
      description: "An estimate: a port's bytes count for the job only while it alone holds the device.",
      width: 8,
      unit: 'Bps',
      lines: {
        '{{device}} sent': rate('device', 'hpcvet_job_nic_transmit_bytes_total'),
        '{{device}} received': rate('device', 'hpcvet_job_nic_receive_bytes_total'),
      },
    }),
  )
  .withPanel(
    graph({
      title: 'TCP traffic',
      description: 'Multi-node launches only.',
      width: 8,
      unit: 'Bps',
      lines: {
        '{{interface}} sent': rate('interface', 'hpcvet_job_tcp_transmit_bytes_total'),
        '{{interface}} received': rate('interface', 'hpcvet_job_tcp_receive_bytes_total'),
      },
    }),
  )
  .withPanel(
    graph({
      title: 'TCP connections',
      width: 8,
      unit: 'none',
      lines: { '{{interface}}': `sum by (interface) (hpcvet_job_tcp_connections{${JOB}})` },
    }),
  );
