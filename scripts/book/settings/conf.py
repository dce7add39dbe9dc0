"""Sphinx's settings. The language and the title come from the command line."""

from sphinx.search.zh import SearchChinese

extensions = ["myst_nb", "sphinxcontrib.mermaid"]
templates_path = ["templates"]
smartquotes = False

nb_execution_mode = "off"
nb_merge_streams = True
myst_heading_anchors = 4
myst_fence_as_directive = ["mermaid"]

mermaid_use_local = "load-mermaid.js"
mermaid_fullscreen = False
mermaid_height = "auto"

html_theme = "sphinx_book_theme"
html_static_path = ["static"]
html_css_files = ["book.css"]
html_js_files = ["chinese-search.js"]
html_copy_source = html_show_copyright = html_use_index = False
html_search_options = {"dict": "terms.txt"}
html_theme_options = {
    "article_header_end": ["language-switch.html", "article-header-buttons.html"],
    "footer_content_items": [],
    "navbar_persistent": [],
    "use_download_button": False,
    "use_fullscreen_button": False,
}

# Sphinx gives Chinese pages the English stemmer, but calls it by this name, which it never defines.
SearchChinese.language_name = "English"
