image: { tag: 6.7.0 }
