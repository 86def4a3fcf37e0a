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
@SOURCES@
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
