// Prints Weka's results as JSON, for an ARFF file whose last column is the target. tests/weka.py runs it.

import java.io.FileReader;
import java.util.*;
import java.util.stream.IntStream;
import weka.attributeSelection.*;
import weka.classifiers.Classifier;
import weka.core.*;
import weka.filters.Filter;
import weka.filters.supervised.attribute.Discretize;

public class WekaValues {
    static final int HELD_OUT = 3;

    public static void main(String[] arguments) throws Exception {
        Instances all = new Instances(new FileReader(arguments[0]));
        all.setClassIndex(all.numAttributes() - 1);
        Json found = new Json().with("subsets", subsets(all)).with("best_first", bestFirst(all));
        if (all.classAttribute().isNominal()) {
            Instances train = new Instances(all, 0), test = new Instances(all, 0);
            for (int i = 0; i < all.numInstances(); i++) (i % 4 == HELD_OUT ? test : train).add(all.instance(i));
            ofClasses(found, all, all)
                .with("mdl_cuts_classic", cuts(all, ""))
                .with("info_gain_missing_separate", scores(all, "InfoGain", "-M"))
                .with("j48_unpruned", model("trees.J48", "-U", all, all))
                .with("j48_no_raising", model("trees.J48", "-S", all, all))
                .with("j48_min5", model("trees.J48", "-M 5", all, all))
                .with("holdout", ofClasses(new Json(), train, test)
                    .with("test_rows_mod4", HELD_OUT).with("best_first", bestFirst(train)));
        }
        System.out.println(found);
    }

    static Json ofClasses(Json found, Instances train, Instances test) throws Exception {
        return found.with("mdl_cuts", cuts(train, "-E"))
            .with("info_gain", scores(train, "InfoGain", ""))
            .with("gain_ratio", scores(train, "GainRatio", ""))
            .with("symmetric_uncertainty", scores(train, "SymmetricalUncert", ""))
            .with("j48", model("trees.J48", "", train, test))
            .with("part", model("rules.PART", "", train, test));
    }

    static List<String> cuts(Instances rows, String options) throws Exception {
        Discretize filter = new Discretize();
        filter.setOptions(Utils.splitOptions("-R first-last " + options));
        filter.setInputFormat(rows);
        Filter.useFilter(rows, filter);
        return IntStream.range(0, rows.classIndex()).mapToObj(j -> rows.attribute(j).isNominal() ? "null"
            : filter.getCutPoints(j) == null ? "[]" : Arrays.toString(filter.getCutPoints(j))).toList();
    }

    static List<Double> scores(Instances rows, String name, String options) throws Exception {
        AttributeEvaluator scorer = (AttributeEvaluator) evaluator(rows, name + "Attribute", options);
        List<Double> scores = new ArrayList<>();
        for (int j = 0; j < rows.classIndex(); j++) scores.add(scorer.evaluateAttribute(j));
        return scores;
    }

    static List<Json> subsets(Instances rows) throws Exception {
        List<Json> found = new ArrayList<>();
        for (long bits : new long[] {0, 0x001, 0x800, 0x018, 0x142, 0x555, 0xe9b, 0xfff}) {
            int[] features = BitSet.valueOf(new long[] {bits}).stream().toArray();
            ASEvaluation cfs = evaluator(rows, "CfsSubset", "");
            Json subset = new Json().with("features", Arrays.toString(features)).with("cfs", merit(cfs, features))
                .with("cfs_missing_separate", merit(evaluator(rows, "CfsSubset", "-M"), features))
                .with("after_locally_predictive", Arrays.toString(cfs.postProcess(features)));
            if (rows.classAttribute().isNominal())
                subset.with("consistency", merit(evaluator(rows, "ConsistencySubset", ""), features));
            found.add(subset);
        }
        return found;
    }

    static Json bestFirst(Instances rows) throws Exception {
        // -L turns the locally predictive step off.
        Json found = new Json().with("cfs", search(rows, "CfsSubset", "-L"))
            .with("cfs_locally_predictive", search(rows, "CfsSubset", ""));
        return rows.classAttribute().isNominal() ? found.with("consistency", search(rows, "ConsistencySubset", "")) : found;
    }

    static Json search(Instances rows, String name, String options) throws Exception {
        ASEvaluation evaluator = evaluator(rows, name, options);
        int[] features = evaluator.postProcess(new BestFirst().search(evaluator, rows));
        return new Json().with("features", Arrays.toString(features)).with("merit", merit(evaluator, features));
    }

    static ASEvaluation evaluator(Instances rows, String name, String options) throws Exception {
        ASEvaluation evaluator = ASEvaluation.forName("weka.attributeSelection." + name + "Eval", Utils.splitOptions(options));
        evaluator.buildEvaluator(new Instances(rows));
        return evaluator;
    }

    static double merit(ASEvaluation evaluator, int[] features) throws Exception {
        BitSet subset = new BitSet();
        Arrays.stream(features).forEach(subset::set);
        return ((SubsetEvaluator) evaluator).evaluateSubset(subset);
    }

    static Json model(String name, String options, Instances train, Instances test) throws Exception {
        Classifier model = Classifier.forName("weka.classifiers." + name, Utils.splitOptions(options));
        model.buildClassifier(train);
        List<Integer> predictions = new ArrayList<>();
        for (int i = 0; i < test.numInstances(); i++) predictions.add((int) model.classifyInstance(test.instance(i)));
        AdditionalMeasureProducer sizes = (AdditionalMeasureProducer) model;
        Json found = new Json().with("predictions", predictions);
        if (name.equals("rules.PART")) return found.with("rules", (int) sizes.getMeasure("measureNumRules"));
        return found.with("size", (int) sizes.getMeasure("measureTreeSize"))
            .with("leaves", (int) sizes.getMeasure("measureNumLeaves"));
    }

    static class Json {
        final StringJoiner members = new StringJoiner(", ", "{", "}");

        Json with(String key, Object value) {
            members.add("\"" + key + "\": " + value);
            return this;
        }

        public String toString() {
            return members.toString();
        }
    }
}
