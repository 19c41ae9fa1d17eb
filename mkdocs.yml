site_name: autocf
site_description: Turns ordinary Python control flow into TensorFlow graphs
# The site also opens from disk, and loads nothing from elsewhere.
use_directory_urls: false

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: {icon: material/weather-night, name: Dark theme}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: {icon: material/weather-sunny, name: Light theme}

extra_css: [style.css]

nav:
  - Overview: index.md
  - Use:
      - Start: start.md
      - Moving from AutoGraph: migrating.md
      - Explain and verify: inspecting.md
      - Speed: speed.md
      - Devices: devices.md
  - Look up:
      - Meanings: meanings.md
      - State between calls: state.md
      - Limits: limits.md
      - Errors: errors.md
      - Command line: command-line.md
      - API: api.md
  - Inside:
      - Architecture: architecture.md
      - The converter: converter.md
      - Programs and passes: programs.md
      - Back ends: backends.md
      - Testing the promise: testing.md

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            show_overloads: false
            docstring_section_style: list
            members_order: source

validation:
  anchors: warn
  omitted_files: warn
