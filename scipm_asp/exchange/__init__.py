"""SBML models and PEtab problems to an ordinary library and data. libSBML is imported only when one is read."""

from scipm_asp.exchange.sources import Imported, Source, import_model, load_library, load_source

__all__ = ["Imported", "Source", "import_model", "load_library", "load_source"]
