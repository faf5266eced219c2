"""A hook for MkDocs. The site has the repository's layout, so that the same links work in both."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import event_priority
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]


@event_priority(100)  # before the notebooks are converted
def on_files(files: Files, config: MkDocsConfig) -> Files:
    of_theme = [file for file in files if file.src_dir != config.docs_dir]
    patterns = "*.md", "docs/*.md", "docs/results/*", "notebooks/*.ipynb"
    paths = [path.relative_to(ROOT).as_posix() for pattern in patterns for path in ROOT.glob(pattern)]
    return Files(
        of_theme + [File(path, str(ROOT), config.site_dir, config.use_directory_urls) for path in paths]
    )
