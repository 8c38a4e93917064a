site_name: bayesfit
nav:
  - Tutorial: index.md
  - MLE and MAP: estimates.md
  - Guide:
      - choosing.md
      - asking.md
      - families.md
      - priors.md
      - multilevel.md
      - formulas.md
      - gallery.md
      - curves.md
      - solvers.md
      - scale.md
      - extending.md
      - moving.md
  - Reference:
      - bayesfit: reference/bayesfit.md
      - likelihoods: reference/likelihoods.md
      - priors: reference/priors.md
      - plots: reference/plots.md
      - optimize: reference/optimize.md
      - losses: reference/losses.md
      - families: reference/families.md
      - parameters: reference/parameters.md
      - conjugacy: reference/conjugacy.md
      - sklearn: reference/sklearn.md
  - Details: [conventions.md, models.md, notes.md, limits.md, files.md, performance.md, changelog.md]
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
            filters: ["!^_"]
            heading_level: 1
            merge_init_into_class: true
            show_bases: false
            show_labels: false
            separate_signature: true
            show_root_heading: true
            show_source: false
            summary: { classes: true, functions: true }
