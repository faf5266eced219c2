from jaxfs.objectives.knn import KNN
