project('hpcvet', 'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=0.58',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized', 'b_pie=true'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DHPCVET_VERSION="@0@"'.format(meson.project_version()),
  # EL 8 has GLib 2.56.
  '-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_56',
  '-DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_56',
  '-Wformat=2', '-Wno-format-nonliteral', '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla',
  '-Wno-missing-field-initializers', '-fstack-protector-strong',
  language: 'c',
)

subdir('exporter')

sources = web_sources + files(
  'agent/check.c',
  'agent/explain.c',
  'agent/history.c',
  'agent/history_file.c',
  'agent/job_drawing.c',
  'agent/job_text.c',
  'agent/jobs.c',
  'agent/journal.c',
  'agent/monitor.c',
  'agent/one_shot.c',
  'agent/options.c',
  'agent/pacing.c',
  'agent/privileges.c',
  'agent/serve.c',
  'agent/snapshot.c',
  'agent/terminal.c',
  'agent/tracker.c',
  'checks/binding.c',
  'checks/checks.c',
  'checks/daemons.c',
  'checks/device_lists.c',
  'checks/inquiry.c',
  'checks/job_fabric.c',
  'checks/job_limits.c',
  'checks/job_memlock.c',
  'checks/launchers.c',
  'checks/layout.c',
  'checks/matching.c',
  'checks/network.c',
  'checks/ports.c',
  'checks/transport.c',
  'collectors/collector.c',
  'collectors/connections.c',
  'collectors/daemons.c',
  'collectors/descriptors.c',
  'collectors/details.c',
  'collectors/devices.c',
  'collectors/environment.c',
  'collectors/facts.c',
  'collectors/host/errands.c',
  'collectors/host/files.c',
  'collectors/host/netlink.c',
  'collectors/host/record.c',
  'collectors/host/routes.c',
  'collectors/host/sockets.c',
  'collectors/host/systemd.c',
  'collectors/host/tasks.c',
  'collectors/host/topology.c',
  'collectors/host/users.c',
  'collectors/host/verbs.c',
  'collectors/host/watch.c',
  'collectors/hosts_file.c',
  'collectors/identity.c',
  'collectors/job_cgroups.c',
  'collectors/jobs.c',
  'collectors/launchers.c',
  'collectors/loads.c',
  'collectors/membership.c',
  'collectors/netdevs.c',
  'collectors/network.c',
  'collectors/nic.c',
  'collectors/nic_identity.c',
  'collectors/pci.c',
  'collectors/proc_files.c',
  'collectors/processes.c',
  'collectors/rails.c',
  'collectors/ranks.c',
  'collectors/refresh.c',
  'collectors/schedulers.c',
  'collectors/slurm_conf.c',
  'collectors/slurm_syntax.c',
  'collectors/steps.c',
  'collectors/texts.c',
  'collectors/traffic.c',
  'collectors/workers.c',
  'common/address.c',
  'common/cpus.c',
  'common/text.c',
  'config/files.c',
  'config/settings.c',
  'config/values.c',
  'exporter/job_metrics.c',
  'exporter/metrics.c',
  'exporter/series.c',
  'exporter/setting_lists.c',
  'exporter/status_html.c',
  'exporter/status_map.c',
  'exporter/status_page.c',
)

deps = web_deps + [
  dependency('hwloc', version: '>=2.2'),
  dependency('inih'),
  dependency('jansson', version: '>=2.11'),
  dependency('libcap'),
  dependency('libibverbs'),
  dependency('libmnl'),
  dependency('smartcols'),
  cc.find_library('m'),
]

hpcvet_dep = declare_dependency(
  link_with: static_library('hpcvet', sources, dependencies: deps),
  dependencies: deps,
  include_directories: '.',
)

hpcvet = executable('hpcvet', 'agent/main.c', dependencies: hpcvet_dep, install: true)

reference = executable('reference-writer', 'tools/reference.c', dependencies: hpcvet_dep, build_by_default: get_option('tests'))
run_target('reference', command: [reference, 'write', meson.project_source_root()])
test('the manual agrees with the tables', reference, args: ['check', meson.project_source_root()])

custom_target('hpcvet.1',
  input: 'man/hpcvet.1.scd',
  output: 'hpcvet.1',
  command: ['sh', '-c', '"$0" <"$1"', find_program('scdoc'), '@INPUT@'],
  capture: true,
  install: true,
  install_dir: get_option('mandir') / 'man1',
)
install_data('packaging/completion/hpcvet.bash',
  rename: 'hpcvet',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)

if get_option('tests')
  subdir('tests')
endif

subdir('packaging')
