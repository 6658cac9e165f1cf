site_name: Cornered
site_description: A Python toolkit for AI research on three trap games
site_dir: site
strict: true

theme:
  name: material
  font: false # the site fetches nothing from the network
  features: [content.code.copy, navigation.footer, navigation.tabs, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

extra_css: [site.css]

hooks: [.ci/docs_hook.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

validation:
  absolute_links: warn
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn

# The hook makes these pages from files outside docs/.
not_in_nav: /files/

nav:
  - Home: README.md
  - Start:
      - start/install.md
      - start/rules.md
      - start/play.md
      - start/first-agent.md
      - start/glossary.md
  - Guides:
      - guides/tournament.md
      - guides/own-agents.md
      - guides/programs.md
      - guides/sprt.md
      - guides/tune.md
      - guides/rate.md
      - guides/language-models.md
      - guides/sweeps.md
      - guides/cluster.md
      - guides/reports.md
      - guides/environments.md
      - guides/ppo.md
      - guides/selfplay.md
      - guides/ablation.md
      - guides/own-network.md
      - guides/datasets.md
      - guides/exploit.md
      - guides/analyse.md
      - guides/benchmark.md
      - guides/movegen.md
      - guides/evaluation.md
      - guides/compiled-agents.md
      - guides/own-search.md
      - guides/new-game.md
  - Reference:
      - reference/engine.md
      - reference/agents.md
      - reference/kernels.md
      - reference/search.md
      - reference/tournaments.md
      - reference/own-agents.md
      - reference/programs.md
      - reference/ladder.md
      - reference/reports.md
      - reference/statistics.md
      - reference/environments.md
      - reference/pettingzoo.md
      - reference/openspiel.md
      - reference/symmetries.md
      - reference/training.md
      - reference/own-network.md
      - reference/datasets.md
      - reference/exploit.md
      - reference/analysis.md
      - reference/board.md
      - reference/benchmarks.md
      - reference/security.md
      - API:
          - reference/api/engine.md
          - reference/api/agents.md
          - reference/api/experiments.md
  - Results:
      - results/study.md
      - results/strength.md
      - results/training.md
      - results/ladder.md
      - results/exploitability.md
      - results/solved.md
      - results/benchmarks.md
  - Internals:
      - internals/architecture.md
      - internals/contributing.md
      - internals/scripts.md
