"""Tree and rule classifiers, grown on the host by one grower."""

from jaxfs.trees.classifiers import C45Classifier, CARTClassifier, ID3Classifier, PARTClassifier

__all__ = ["C45Classifier", "CARTClassifier", "ID3Classifier", "PARTClassifier"]
