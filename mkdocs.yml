site_name: bayesfit
nav:
  - Tutorial: index.md
  - Formulas and columns: formulas.md
  - Guide: [estimates.md, asking.md, families.md, models.md, priors.md, choosing.md, multilevel.md, solvers.md, curves.md, scale.md, gallery.md, extending.md, moving.md]
  - Reference: [api.md, notes.md, limits.md, files.md, performance.md, changelog.md]
  - Development: [architecture.md, contributing.md]
theme:
  name: mkdocs
  highlightjs: false
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            show_root_heading: true
            show_source: false
            heading_level: 3
