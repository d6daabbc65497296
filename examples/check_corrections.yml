# A GitHub Actions workflow that refuses a bad change to the sheet. Copy it to .github/workflows/.
#
# It serves corrections.csv as notes before your model, asks it tests.csv and each correction's own tests, and fails
# unless the verdict is to ship. Set the variable MODEL_URL, such as https://api.example.com/v1#my-model, and the
# secret MODEL_KEY. The same model writes the records and judges the replies.
name: Check the corrections

on:
  pull_request:
    paths: [corrections.csv, tests.csv]

permissions:
  contents: read

jobs:
  verdict:
    runs-on: ubuntu-latest
    env:
      MODEL_URL: ${{ vars.MODEL_URL }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install torch --index-url https://download.pytorch.org/whl/cpu
      # Set the variable RECTIFY_SOURCE to where you install belief-rectify from, such as git+https://…@COMMIT.
      - run: pip install "$RECTIFY_SOURCE"
        env:
          RECTIFY_SOURCE: ${{ vars.RECTIFY_SOURCE }}
      # With a gate such as --min_held, "not enough evidence" fails the job too.
      - run: >-
          rectify run --update notes --model "$MODEL_URL" --writer "$MODEL_URL" --judge "$MODEL_URL"
          --data corrections.csv --tests tests.csv --min_held 0.7 --output_dir verdict
        env:
          RECTIFY_SERVER_KEY: ${{ secrets.MODEL_KEY }}
          RECTIFY_WRITER_KEY: ${{ secrets.MODEL_KEY }}
          RECTIFY_JUDGE_KEY: ${{ secrets.MODEL_KEY }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: verdict
          path: |
            verdict/report.html
            verdict/tests.xml
