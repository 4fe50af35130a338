# The later LTS lines of Node, each of which keeps async context in its own way.
for major in 22 24 26; do
  if [ ! -x ".cache/node-$major/bin/node" ]; then
    micromamba create -q -y -p "$PWD/.cache/node-$major" --override-channels -c conda-forge "nodejs=$major"
  fi
done
