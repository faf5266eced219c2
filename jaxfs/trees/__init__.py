"""Tree and rule classifiers, grown on the host by one grower."""

from jaxfs.trees.c45 import C45Classifier, PARTClassifier
from jaxfs.trees.id3_and_cart import CARTClassifier, ID3Classifier

__all__ = ["C45Classifier", "CARTClassifier", "ID3Classifier", "PARTClassifier"]
