"""Build the manual from the repository's root: ``sphinx-build -W -c docs . site``."""

from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Any

from docutils import nodes
from docutils.utils.math.latex2mathml import tex2mathml
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.writers.html5 import HTML5Translator

project, author, release = "urnbox", "The urnbox developers", installed_version("urnbox")
copyright = f"2027, {author}"

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "cyclopts.sphinx_ext"]
root_doc = "docs/index"
include_patterns = [
    "README.md",
    "CHANGELOG.md",
    "CONTRIBUTING.md",
    "docs/**.md",
    "notebooks/*.ipynb",
    "results/README.md",
]
exclude_patterns = [".*", "build", "site"]
html_theme, html_title = "furo", f"urnbox {release}"
html_math_renderer = "mathml"

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4
nb_execution_mode = "off"  # The notebooks are saved with their output, and the slow tests run them.
highlight_language = "text"
autodoc_typehints = "none"
napoleon_use_ivar = True
default_role = "literal"


def _unlink_folders(app: Sphinx, doctree: nodes.document) -> None:
    """A link to a folder serves a reader of the repository. The site has no page for it."""
    page = Path(app.env.doc2path(app.env.docname))
    for link in list(doctree.findall(addnodes.pending_xref)):
        if link["reftype"] == "myst" and (page.parent / link["reftarget"]).is_dir():
            link.replace_self(link.children)


def _write_mathml(page: HTML5Translator, node: nodes.Element) -> None:
    """Browsers draw MathML themselves, so equations need no script and no network."""
    page.body.append(tex2mathml(node.astext(), as_block=isinstance(node, nodes.math_block)))
    raise nodes.SkipNode


def setup(app: Sphinx) -> dict[str, Any]:
    app.connect("doctree-read", _unlink_folders)
    app.add_html_math_renderer("mathml", (_write_mathml, None), (_write_mathml, None))
    return {"parallel_read_safe": True}
