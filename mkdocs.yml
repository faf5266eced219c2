site_name: jaxfs
site_description: Feature selection that scores a whole population of subsets at once
strict: true
use_directory_urls: false
hooks: [docs/mkdocs_hook.py]
validation: { anchors: warn, omitted_files: warn, unrecognized_links: warn, absolute_links: warn }
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]
markdown_extensions: [pymdownx.superfences, { toc: { permalink: true, toc_depth: 3 } }]
plugins:
  - search
  - mkdocs-jupyter: { include: ["*.ipynb"], execute: !ENV [RUN_NOTEBOOKS, false], allow_errors: false, cache: false }
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            docstring_section_style: list
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
nav:
  - Home: README.md
  - Tutorial:
      - docs/tutorial.md
      - "Notebook: a medical table": notebooks/1-medical-table.ipynb
      - "Notebook: your own algorithm": notebooks/2-your-own-algorithm.ipynb
      - "Notebook: wide gene data": notebooks/3-wide-gene-data.ipynb
  - Guides:
      - docs/tables.md
      - docs/safeguards.md
      - docs/selecting.md
      - docs/objectives.md
      - docs/assessing.md
      - docs/predicting.md
      - docs/jobs.md
      - docs/algorithms.md
      - docs/your-own-algorithm.md
      - docs/studies.md
      - docs/devices.md
  - Reference:
      - docs/reference.md
      - docs/command.md
      - docs/developing.md
      - CHANGELOG.md
  - Results:
      - docs/results.md
      - docs/findings.md
