# Zensical reads this file. `make docs` first gathers the pages in docs_dir.
site_name: adjbai
site_description: Measure best-arm identification in non-stationary linear bandits
docs_dir: build/manual
strict: true
use_directory_urls: false # so that the site also opens from a disk

nav:
  - Home: index.md
  - Getting started:
      - install.md
      - Tutorial: tutorial.md
  - Tasks:
      - plugins.md
      - explaining.md
      - comparing.md
      - adversary.md
      - problems.md
      - stopping.md
      - reports.md
      - experiments.md
      - deployment.md
  - Explanation:
      - concepts.md
      - methods.md
      - geometry.md
      - designs.md
      - paper.md
      - decisions.md
  - Reference:
      - studies.md
      - algorithms.md
      - results.md
      - files.md
      - python.md
      - commands.md
      - performance.md
      - Changelog: repository/CHANGELOG.md
  - Development:
      - architecture.md

validation:
  invalid_links: true
  invalid_link_anchors: true

theme:
  font: false # the theme would otherwise load its fonts from Google
  features: [content.code.copy, navigation.footer, navigation.sections]

extra_css: [wide.css]

markdown_extensions:
  - attr_list
  - mkdocs-click
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      # GitHub's anchors, which keep Greek letters
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [docs/tools/docstrings.py]
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_attribute_values: false
            show_labels: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
