site_name: fastflh
strict: true
validation: {omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn}
exclude_docs: "*.py"
hooks: [docs/_site/repository.py]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, search.highlight, toc.follow]
extra:
  polyfills: [_site/iframe-worker.js]
extra_css: [_site/extra.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      # GitHub's anchors, so that a link works in both places.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

plugins:
  - offline
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/_site/public_api.py]
            allow_inspection: false # Importing an engine build that the CPU lacks would crash.
            docstring_options: {returns_multiple_items: false, warn_missing_types: false}
            docstring_section_style: list
            filters: []
            line_length: 80
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_labels: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_symbol_type_heading: true

nav:
  - Home: index.md
  - Guides:
      - getting-started.md
      - simulation.md
      - compiled-loops.md
      - relations.md
      - late-labels.md
      - forecasts.md
      - files.md
      - own-algorithm.md
      - integrations.md
  - Reference:
      - api.md
      - Classes and functions:
          - reference/index.md
          - reference/models.md
          - reference/results.md
          - reference/parts.md
          - reference/many.md
          - reference/data.md
          - reference/regret.md
          - reference/theory.md
          - reference/rivals.md
          - reference/plots.md
          - reference/adapters.md
          - reference/pure-python.md
      - algorithms.md
      - method.md
      - paper.md
      - formats.md
      - checkpoints.md
  - Figures:
      - benchmarks.md
      - accuracy.md
  - Project:
      - architecture.md
      - changelog.md
