"""`sphinx-build -W docs build/html` builds the manual, and runs the tutorials."""

import re

import fewatoms

project = "fewatoms"
release = fewatoms.__version__
html_theme = "furo"
html_show_copyright = False
extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc", "sphinx_gallery.gen_gallery"]
exclude_patterns = ["tutorials"]

myst_heading_anchors = 3
default_role = "literal"
toc_object_entries_show_parents = "hide"

autodoc_default_options = {"members": True, "inherited-members": "tuple"}
autodoc_typehints = "none"
numpydoc_show_class_members = False

sphinx_gallery_conf = {
    "examples_dirs": "tutorials",
    "gallery_dirs": "gallery",
    "filename_pattern": r"\.py$",
    "within_subsection_order": "FileNameSortKey",
    "capture_repr": (),
    "download_all_examples": False,
    "remove_config_comments": True,
    "write_computation_times": False,
}

GUIDE = "installing coding dictionary-learning denoising bidirectional local-layers map deep *"
CONTENTS = {
    "": ["gallery/index"],
    "Guide": [f"guide/{page}" for page in GUIDE.split()],
    "Reference": ["reference/*"],
    "Papers": ["papers/*"],
    "Internals": ["internals/*"],
}


def add_contents(app, page, source):
    """The side bar's markup would clutter the first page in the repository."""
    for caption, pages in CONTENTS.items() if page == "index" else ():
        options = [":hidden:", ":glob:", *([f":caption: {caption}"] if caption else [])]
        source[0] += "\n".join(["", "```{toctree}", *options, "", *pages, "```", ""])


def link_tutorials(app, page, source):
    """In the repository a link leads to a tutorial's script, and here to its page."""
    source[0] = re.sub(r"tutorials/(\w+)\.py\)", r"gallery/\1.rst)", source[0])


def skip_scikit_learn(app, kind, name, member, skip, options):
    """The methods that every estimator inherits are in scikit-learn's manual."""
    return True if (getattr(member, "__module__", None) or "").startswith("sklearn.") else None


def setup(app):
    app.connect("source-read", add_contents)
    app.connect("source-read", link_tutorials)
    app.connect("autodoc-skip-member", skip_scikit_learn)
